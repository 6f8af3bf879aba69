"""SYCL under DPC++ on the CPU, for members of one field.

The kernel runs over one flat range with no branch, which is several times faster there than a range of 2 or 3 axes.
It overwrites the margin between rows, and a second kernel repairs that.
"""

import ctypes
import os
import shutil
import subprocess
from functools import cache
from pathlib import Path
from typing import Any

from ..cases import Case
from ..formula import CTranslator, Offset
from ..suite import MEMBERS
from . import Run, Variants, native
from .grids import Frame, aligned_copy

GROUP = 1024

PROGRAM = """
#include <sycl/sycl.hpp>
typedef {real} real;
static sycl::queue& queue() {{
  static auto* queue = new sycl::queue(sycl::cpu_selector_v, sycl::property::queue::in_order());
  return *queue;
}}
extern "C" void {name}(real* u, real* next, const long* targets, const long* sources, const long* sizes) {{
  const long first = sizes[0], cells = sizes[1], copies = sizes[2], keeps = sizes[3], steps = sizes[4];
  const long s0 = sizes[5], s1 = sizes[6];
  for (long step = 0; step < steps; ++step, std::swap(u, next)) {{
    const real* in = u + first;
    real* out = next + first;
    const sycl::nd_range<1> range(cells, {group});
    queue().parallel_for(range, [=](sycl::nd_item<1> item) [[intel::kernel_args_restrict]] {{
      const long i = item.get_global_id(0);
      {body}
    }});
    const real* from = keeps ? u : next;
    queue().parallel_for(sycl::range<1>(copies), [=](sycl::id<1> k) {{ next[targets[k]] = from[sources[k]]; }});
  }}
  queue().wait();
}}
"""


def read(field: int, offset: Offset) -> str:
    return "in[i + " + "".join(f"{d} * s{axis} + " for axis, d in enumerate(offset[:-1])) + f"{offset[-1]}]"


@cache
def compiled(member_name: str, precision: str, real: str) -> Any:
    name = f"{member_name}_{precision}"  # The runtime tells kernels apart by the names of their functions.
    member, code = MEMBERS[member_name], CTranslator(read, precision, "sycl::")
    store = f"out[i] = {code.at(member.phases[0][0], member.centre)};"
    source = PROGRAM.format(name=name, real=real, group=GROUP, body="\n".join([*code.lines, store]))
    prefix = Path(shutil.which("icpx") or "icpx").parents[1]
    if (vendors := prefix / "etc/OpenCL/vendors").is_dir():
        os.environ["OCL_ICD_VENDORS"] = str(vendors)
    # It does not find the C++ headers that come with it.
    gcc = Path(subprocess.check_output(["c++", "-print-libgcc-file-name"], text=True)).parent
    flags = ["-fsycl", "-O3", "-ffast-math", f"--gcc-install-dir={gcc}", f"-Wl,-rpath,{prefix / 'lib'}"]
    return native.load(source, ".cpp", ["icpx", *flags])[name]


def variants(case: Case, gpu: bool) -> Variants:
    advance = compiled(case.member_name, case.precision, case.c_type)
    frame = Frame(case, slack=GROUP // Frame(case).strides[0] + 2)
    first = frame.flat(frame.corner)
    cells = (frame.flat(tuple(n - 1 for n in frame.box)) // GROUP + 1) * GROUP

    def start() -> Run:
        u = aligned_copy(frame.input(0))
        arrays = (u, aligned_copy(u), *frame.ghost_copies)
        sizes = (ctypes.c_long * 8)(first, cells, len(arrays[2]), not frame.copies_ghosts, case.steps, *frame.strides)
        return Run(lambda: advance(*(array.ctypes for array in arrays), sizes), lambda: [u[frame.grid]])

    return {"flat range": start}
