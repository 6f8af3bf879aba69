"""A plain OpenCL kernel for each phase, with one work-item a cell, on the device that Inspan was given.

It has no branch: whole work-groups and the rest of each row are two launches.
"""

import os
from functools import cache, partial
from typing import Any

import numpy as np
import pyopencl as cl

from ..cases import Case
from ..formula import CTranslator
from ..suite import Phase
from . import OPENCL_DEVICE, Run, Variants
from .grids import Frame

GHOSTS = """
#define real {real}
kernel void ghosts(global real* f, global const long* targets, global const long* sources) {{
  f[targets[get_global_id(0)]] = f[sources[get_global_id(0)]];
}}
"""


@cache
def queue() -> Any:
    devices = [device for platform in cl.get_platforms() for device in platform.get_devices()]
    return cl.CommandQueue(cl.Context([devices[int(os.environ[OPENCL_DEVICE])]]))


def phase_code(frame: Frame, number: int, phase: Phase) -> str:
    member = frame.case.member
    code = CTranslator(lambda field, offset: f"f{field}[i + {frame.flat(offset)}]", frame.case.precision, overloaded="")
    stores = [f"{'g' if f in member.buffered else 'f'}{f}[i] = {code.at(v, member.centre)};" for f, v in phase.items()]
    names = [f"f{field}" for field in range(len(member.ranges))] + [f"g{field}" for field in member.buffered]
    index = " + ".join(f"(long)get_global_id({n}) * {stride}" for n, stride in enumerate(reversed(frame.strides)))
    head = f"kernel void phase{number}({', '.join(f'global real* restrict {name}' for name in names)}) {{"
    return "\n".join([head, f"const long i = {frame.flat(frame.corner)} + {index};", *code.lines, *stores, "}\n"])


def start(frame: Frame, program: Any, group: int) -> Run:
    case, member = frame.case, frame.case.member
    buffer = partial(cl.Buffer, queue().context, cl.mem_flags.COPY_HOST_PTR)
    fields = [buffer(hostbuf=frame.input(field)) for field in range(len(member.ranges))]
    spares = {field: buffer(hostbuf=frame.input(field)) for field in member.buffered}
    copies = [buffer(hostbuf=indices) for indices in frame.ghost_copies]
    kernels, ghosts = [cl.Kernel(program, f"phase{n}") for n in range(len(member.phases))], cl.Kernel(program, "ghosts")
    row, *outer = reversed(frame.box)
    whole = row - row % group
    pieces = [(first, size, min(size, group)) for first, size in ((0, whole), (whole, row - whole)) if size]

    def advance() -> None:
        nonlocal fields
        for _ in range(case.steps):
            for phase, kernel in zip(member.phases, kernels, strict=True):
                kernel.set_args(*fields, *spares.values())
                for first, size, local in pieces:
                    ranges = (size, *outer), (local, *[1] * len(outer)), (first, *[0] * len(outer))
                    cl.enqueue_nd_range_kernel(queue(), kernel, *ranges)
                for field in spares.keys() & phase.keys():
                    fields[field], spares[field] = spares[field], fields[field]
                for field in phase if frame.copies_ghosts else ():
                    ghosts(queue(), frame.ghost_copies[0].shape, None, fields[field], *copies)
            fields = member.after_step(fields)
        queue().finish()

    def read(field: Any) -> Any:
        cl.enqueue_copy(queue(), cells := np.empty(frame.shape, case.precision), field)
        return cells[frame.grid]

    return Run(advance, lambda: [read(field) for field in fields])


def variants(case: Case, gpu: bool) -> Variants:
    frame = Frame(case, align=64 // case.cell_bytes)
    phases = (phase_code(frame, *numbered) for numbered in enumerate(case.member.phases))
    program = cl.Program(queue().context, GHOSTS.format(real=case.c_type) + "".join(phases))
    program.build(["-cl-fast-relaxed-math"])
    return {f"groups of {group}": partial(start, frame, program, group) for group in (256, 1024)}
