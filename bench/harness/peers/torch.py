"""torch.compile, on a step that updates arrays with ghost cells in place, and on one that pads and returns new arrays.

Grids small enough for launches to matter replay a CUDA graph.
"""

from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any

import torch

from ..cases import Case
from ..suite import CONSTANT, Phase
from . import Run, Variants
from .grids import Frame, noise

GRAPH_CELLS = 2**26
PAD_MODES = {"clamp": "replicate", "mirror": "reflect", "periodic": "circular"}
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "exp": torch.exp,
    "sqrt": torch.sqrt,
    "cbrt": lambda x: torch.copysign(torch.exp2(torch.log2(x.abs()) * (1 / 3)), x),
}
Step = Callable[[list[Any]], list[Any]]


def compiled(function: Callable[[Any], Any]) -> Any:
    """Tracing first leaves the compiler a straight line of tensor operations."""
    return torch.compile(torch.fx.symbolic_trace(function), dynamic=False, fullgraph=True)


def in_place_step(frame: Frame) -> Callable[[Any, list[Any]], list[Any]]:
    """Its arrays are the fields, and then a spare for each buffered one."""
    member = frame.case.member
    spare = {field: len(member.ranges) + n for n, field in enumerate(member.buffered)}

    def writer(phase: Phase) -> Any:
        def write(arrays: Any) -> None:
            for field, value in frame.values(phase, arrays, FUNCTIONS).items():
                arrays[spare.get(field, field)][frame.window(member.centre)].copy_(value)

        return compiled(write)

    writers = [writer(phase) for phase in member.phases]

    def step(ghost_copies: Any, arrays: list[Any]) -> list[Any]:
        for phase, write in zip(member.phases, writers, strict=True):
            write(arrays)
            for field in phase:
                other = spare.get(field, field)
                arrays[field], arrays[other] = arrays[other], arrays[field]
                if frame.copies_ghosts:
                    cells, (targets, sources) = arrays[field].view(-1), ghost_copies
                    cells.index_copy_(0, targets, cells.index_select(0, sources))
        return member.after_step(arrays)

    return step


def padded_step(frame: Frame) -> Step:
    member, rule = frame.case.member, frame.case.rule
    widths = (frame.ghosts,) * 2 * member.rank

    def pad(array: Any) -> Any:
        if frame.copies_ghosts:
            return torch.nn.functional.pad(array[None, None], widths, PAD_MODES[rule])[0, 0]
        return torch.nn.functional.pad(array, widths, value=CONSTANT) if rule == "constant" else array

    def changes(arrays: Any) -> dict[int, Any]:
        new: dict[int, Any] = {}
        for phase in member.phases:
            old = [pad(new.get(field, arrays[field])) for field in range(len(member.ranges))]
            for field, value in frame.values(phase, old, FUNCTIONS).items():
                new[field] = old[field].clone() if rule == "fixed" else value
                if rule == "fixed":
                    new[field][frame.window(member.centre)].copy_(value)
        return new

    function = compiled(changes)

    def step(arrays: list[Any]) -> list[Any]:
        new = function(arrays)
        return member.after_step([new.get(field, old) for field, old in enumerate(arrays)])

    return step


def stepper(case: Case, step: Step, arrays: list[Any]) -> Callable[[], object]:
    """Returns a function that takes the case's steps on `arrays`, and waits for them."""
    gpu = arrays[0].is_cuda

    def eagerly() -> None:
        for _ in range(case.steps):
            arrays[:] = step(arrays)
        if gpu:
            torch.cuda.synchronize()

    if not gpu or case.cells >= GRAPH_CELLS:
        return eagerly
    step(step([array.clone() for array in arrays]))  # Compiling and tuning cannot be captured.
    torch.cuda.synchronize()
    graph, results = torch.cuda.CUDAGraph(), list(arrays)
    with torch.cuda.graph(graph):
        for _ in range(case.steps):
            results = step(results)
        for array, result in zip(arrays, results, strict=True):
            if result is not array:
                array.copy_(result)

    def replay() -> object:
        graph.replay()
        torch.cuda.synchronize()
        return step  # The graph does not keep alive the tensors that the step holds.

    return replay


def variants(case: Case, gpu: bool) -> Variants:
    frame, fields = Frame(case), range(len(case.member.ranges))
    upload = partial(torch.asarray, device="cuda" if gpu else "cpu")
    xp = SimpleNamespace(asarray=upload, tile=torch.tile)
    in_place, padded = in_place_step(frame), padded_step(frame)

    def start_in_place() -> Run:
        # Cloned, because the compiler treats a write to a view more cautiously.
        arrays = [frame.input(field, xp).clone() for field in fields]
        arrays += [arrays[field].clone() for field in case.member.buffered]
        step = partial(in_place, [upload(indices) for indices in frame.ghost_copies if frame.copies_ghosts])
        return Run(stepper(case, step, arrays), lambda: [arrays[field][frame.grid].cpu().numpy() for field in fields])

    def start_padded() -> Run:
        arrays = [noise(case, field, xp).clone() for field in fields]
        return Run(stepper(case, padded, arrays), lambda: [array.cpu().numpy() for array in arrays])

    return {"in place": start_in_place, "padded": start_padded}


def release() -> None:
    torch.cuda.empty_cache()
