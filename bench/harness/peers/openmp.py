"""A plain loop nest over aligned rows with ghost cells, one step a pass."""

import ctypes
import platform
from functools import partial

from ..cases import Case
from ..formula import CTranslator
from ..suite import Phase
from . import SMALL_CELLS, Run, Variants, native
from .grids import Frame, aligned_copy

# -ffast-math lets gcc call the C library's vector exp and cbrt.
COMMAND = ["gcc", "-O3", "-march=native", "-ffast-math", "-fopenmp"]
COMMAND += ["-mprefer-vector-width=512"] if platform.machine() == "x86_64" else []

PROGRAM = """
#include <math.h>
typedef {real} real;
#define SWAP(a, b) {{ real* kept = a; a = b; b = kept; }}
void advance(real** arrays, const long* targets, const long* sources, int steps, int parallel) {{
#pragma omp parallel if (parallel)
{{
{pointers}
for (int step = 0; step < steps; ++step) {{
{step}
}}
}}
}}
"""


def phase_code(frame: Frame, phase: Phase) -> list[str]:
    member = frame.case.member
    code = CTranslator(lambda field, offset: f"f{field}[i + {frame.flat(offset)}]", frame.case.precision)
    stores = [f"{'g' if f in member.buffered else 'f'}{f}[i] = {code.at(v, member.centre)};" for f, v in phase.items()]
    loops = [f"for (long x{axis} = 0; x{axis} < {n}; ++x{axis})" for axis, n in enumerate(frame.box)]
    index = " + ".join(f"x{axis} * {stride}" for axis, stride in enumerate(frame.strides))
    pragmas = ["#pragma omp for", *loops[:-1], "#pragma omp simd"] if loops[1:] else ["#pragma omp for simd"]
    lines = [*pragmas, loops[-1] + " {", f"const long i = {frame.flat(frame.corner)} + {index};", *code.lines]
    lines += [*stores, "}", *(f"SWAP(f{field}, g{field})" for field in phase if field in member.buffered)]
    if frame.copies_ghosts:
        lines += ["#pragma omp for", f"for (long k = 0; k < {len(frame.ghost_copies[0])}; ++k) {{"]
        lines += [*(f"f{field}[targets[k]] = f{field}[sources[k]];" for field in phase), "}"]
    return lines


def variants(case: Case, gpu: bool) -> Variants:
    member, frame = case.member, Frame(case, align=64 // case.cell_bytes)
    count = len(member.ranges)
    names = [f"f{field}" for field in range(count)] + [f"g{field}" for field in member.buffered]
    pointers = "\n".join(f"real* {name} = arrays[{n}];" for n, name in enumerate(names))
    step = [line for phase in member.phases for line in phase_code(frame, phase)] + ["SWAP(f0, f1)"] * member.leapfrog
    source = PROGRAM.format(real=case.c_type, pointers=pointers, step="\n".join(step))
    advance = native.load(source, ".c", COMMAND, ("-lm",)).advance

    def start(parallel: bool) -> Run:
        arrays = [aligned_copy(frame.input(field)) for field in range(count)]
        arrays += [aligned_copy(arrays[field]) for field in member.buffered]
        table = (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))
        targets, sources = (indices.ctypes for indices in frame.ghost_copies)
        return Run(
            lambda: advance(table, targets, sources, case.steps, parallel),
            lambda: [array[frame.grid] for array in arrays[:count]],
        )

    return {"all cores": partial(start, True)} | (
        {"one core": partial(start, False)} if case.cells < SMALL_CELLS else {}
    )
