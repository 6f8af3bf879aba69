"""A one-step CUDA kernel for each phase, replayed in a CUDA graph.

Rows are aligned, and a thread computes one 16-byte vector in each of a few rows or planes, which share their loads.
Loads have no boundary logic: the threads at an edge also store the ghost cells that copy their results.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import cupy

from ..cases import Case
from ..formula import CTranslator, Offset
from ..suite import Phase
from . import Run, Variants
from .grids import Frame

# The ghost that copies cell i of n, or else i. No case clamps at a radius over 1, where a cell would have several.
GHOSTS = {
    "clamp": "i == 0 ? -1 : i == n - 1 ? n : i",
    "mirror": "0 < i && i <= R ? -i : n - 1 - R <= i ? 2 * (n - 1) - i : i",
    "periodic": "i < R ? i + n : i >= n - R ? i - n : i",
}

PRELUDE = """
typedef {real} real;
constexpr int RANK = {rank}, R = {radius}, V = 16 / sizeof(real), NZ = {box[0]}, NY = {box[1]}, NX = {box[2]};
constexpr long long SZ = {strides[0]}, SY = {strides[1]}, CORNER = {corner};
struct alignas(16) vec {{ real c[V]; }};
__device__ __forceinline__ int ghost(int i, int n) {{ return {ghost}; }}

__device__ __forceinline__ void store_row(real* row, int x, const vec v) {{
  if (x + V <= NX) *(vec*)(row + x) = v;
  if (x > R && x + V + R < NX) return;
#pragma unroll
  for (int k = 0; k < V; ++k) {{
    if (x + V > NX && x + k < NX) row[x + k] = v.c[k];
    if (x + k < NX && ghost(x + k, NX) != x + k) row[ghost(x + k, NX)] = v.c[k];
  }}
}}

__device__ __forceinline__ void store(real* out, int z, int y, int x, const vec v) {{
  if (z >= NZ || y >= NY) return;
  const int gz = RANK > 2 ? ghost(z, NZ) : z, gy = RANK > 1 ? ghost(y, NY) : y;
  store_row(out + CORNER + z * SZ + y * SY, x, v);
  if (gy != y) store_row(out + CORNER + z * SZ + gy * SY, x, v);
  if (gz != z) store_row(out + CORNER + gz * SZ + y * SY, x, v);
  if (gz != z && gy != y) store_row(out + CORNER + gz * SZ + gy * SY, x, v);
}}
"""

KERNEL = """
extern "C" __global__ void __launch_bounds__(256) phase{number}({arguments}) {{
  const int x = (blockIdx.x * blockDim.x + threadIdx.x) * V;
  const int y = (blockIdx.y * blockDim.y + threadIdx.y) * {span[1]}, z = blockIdx.z * {span[0]};
  if (x >= NX || y >= NY) return;
  const long long i = CORNER + z * SZ + y * SY + x;
  {body}
}}
"""


@dataclass(frozen=True)
class Launch:
    block: tuple[int, int]  # Threads along a row, and across rows.
    depth: int  # Rows (in 2D) or planes (in 3D) for each thread.

    def span(self, rank: int) -> Offset:
        return (self.depth, 1) if rank == 3 else (1, self.depth)


LAUNCHES = {
    1: [Launch((256, 1), 1)],
    2: [Launch((64, 4), 1), Launch((64, 2), 2), Launch((32, 4), 4)],
    3: [Launch((32, 8), 1), Launch((32, 8), 2), Launch((32, 4), 4), Launch((16, 8), 8)],
}


def in_3d(values: Offset, filler: int) -> Offset:
    return (filler,) * (3 - len(values)) + values


def phase_code(frame: Frame, launch: Launch, number: int, phase: Phase) -> str:
    member, lanes = frame.case.member, 16 // frame.case.cell_bytes
    vectors: set[str] = set()

    def read(field: int, offset: Offset) -> str:
        lane = offset[-1] % lanes
        if member.radius == 1 and lane != offset[-1]:
            return f"f{field}[i + {frame.flat(offset)}]"
        start = frame.flat(offset) - lane
        if (name := f"v{field}_{start}".replace("-", "m")) not in vectors:
            vectors.add(name)
            code.lines.append(f"const vec {name} = *(const vec*)(f{field} + i + {start});")
        return f"{name}.c[{lane}]"

    code, stores = CTranslator(read, frame.case.precision), []
    for d in range(launch.depth):
        outer, place = ((d, 0), f"z + {d}, y") if member.rank == 3 else ((d,)[: member.rank - 1], f"z, y + {d}")
        for field, value in phase.items():
            cells = ", ".join(code.at(value, (*outer, lane)) for lane in range(lanes))
            stores.append(f"store({'g' if field in member.buffered else 'f'}{field}, {place}, x, vec{{{{{cells}}}}});")
    written = [field for field in phase if field not in member.buffered]
    arguments = [f"{'' if f in written else 'const '}real* __restrict__ f{f}" for f in range(len(member.ranges))]
    arguments += [f"real* __restrict__ g{field}" for field in member.buffered]
    body = "\n  ".join(code.lines + stores)
    return KERNEL.format(number=number, arguments=", ".join(arguments), span=launch.span(member.rank), body=body)


def source(frame: Frame, launch: Launch) -> str:
    case = frame.case
    prelude = PRELUDE.format(
        real=case.c_type,
        rank=case.member.rank,
        radius=frame.margin,
        box=in_3d(frame.box, 1),
        strides=in_3d(frame.strides, 0),
        corner=frame.flat(frame.corner),
        ghost=GHOSTS.get(case.rule, "i"),
    )
    return prelude + "".join(phase_code(frame, launch, *numbered) for numbered in enumerate(case.member.phases))


def start(frame: Frame, launch: Launch, kernels: list[Any]) -> Run:
    case, member = frame.case, frame.case.member
    fields = [frame.input(field, cupy) for field in range(len(member.ranges))]
    spares = {field: fields[field].copy() for field in member.buffered}
    (nz, ny, nx), (span_z, span_y), (wide, high) = in_3d(frame.box, 1), launch.span(member.rank), launch.block
    grid = (math.ceil(nx * case.cell_bytes / 16 / wide), math.ceil(ny / span_y / high), math.ceil(nz / span_z))
    cupy.cuda.Device().synchronize()
    stream = cupy.cuda.Stream(non_blocking=True)
    with stream:
        stream.begin_capture()
        for _ in range(case.steps):
            for phase, kernel in zip(member.phases, kernels, strict=True):
                kernel(grid, (wide, high, 1), (*fields, *spares.values()))
                for field in spares.keys() & phase.keys():
                    fields[field], spares[field] = spares[field], fields[field]
            fields = member.after_step(fields)
        graph = stream.end_capture()

    def advance() -> object:
        graph.launch(stream)
        stream.synchronize()
        return spares  # The graph does not keep its arrays alive.

    return Run(advance, lambda: [cupy.asnumpy(field)[frame.grid] for field in fields])


def variants(case: Case, gpu: bool) -> Variants:
    frame, tries = Frame(case, align=128 // case.cell_bytes, slack=8), {}
    for launch in LAUNCHES[case.member.rank]:
        code, options = source(frame, launch), ("--use_fast_math", "--std=c++17")
        kernels = [cupy.RawKernel(code, f"phase{n}", options) for n in range(len(case.member.phases))]
        for kernel in kernels:
            kernel.compile()
        tries[f"blocks of {launch.block[0]}x{launch.block[1]}, {launch.depth} deep"] = partial(
            start, frame, launch, kernels
        )
    return dict(tries)


def release() -> None:
    cupy.get_default_memory_pool().free_all_blocks()
