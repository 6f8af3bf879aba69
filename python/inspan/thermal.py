"""Heat conduction in parts and materials, in SI units. The classes have the keys of a case file."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

import numpy as np

from . import _core
from ._arrays import as_numpy, copy_of
from ._core import InputError, Report
from ._teams import Job, JobOptions, precision_of

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Unpack

Path: TypeAlias = str | os.PathLike[str]
Numbers: TypeAlias = float | Sequence[float]


@dataclass(kw_only=True, slots=True)
class Table:
    """`values` at rising times or temperatures, or else a file. With `hold`, each lasts until the next."""

    time: ArrayLike = ()
    temperature: ArrayLike = ()
    values: ArrayLike = ()
    file: Path | None = None
    column: str = ""
    hold: bool = False


Value: TypeAlias = float | str | Table


@dataclass(slots=True)
class Material:
    """`k` is one conductivity, or one for each of x, y and z."""

    name: str = ""
    k: Value | Sequence[Value] = ()
    density: float | None = None
    heat_capacity: float | None = None


@dataclass(slots=True)
class Part:
    """A box, a cylinder, or voxels of the labels, which replaces earlier parts. Its material may be "void"."""

    name: str = ""
    material: str = ""
    x: Numbers = ()
    y: Numbers = ()
    z: Numbers = ()
    centre: Numbers = ()
    radius: float | None = None
    label: Numbers = ()


@dataclass(kw_only=True, slots=True)
class Labels:
    """A file, or an array as `cells`, with the axes z, y and x. `spacing` and `corner` go from x to z."""

    file: Path | None = None
    cells: Any = None
    spacing: Numbers = ()
    corner: Numbers = ()


@dataclass(slots=True)
class Contact:
    """A resistance between two parts, in m² K/W."""

    parts: Sequence[str] = ()
    resistance: Value | None = None


@dataclass(slots=True)
class Source:
    """Heat that is set free in a part, in a box, or in what they share."""

    name: str = ""
    part: str = ""
    x: Numbers = ()
    y: Numbers = ()
    z: Numbers = ()
    power: Value | None = None
    power_density: Value | None = None
    floorplan: Path | None = None
    trace: Path | None = None
    interval: float | None = None


@dataclass(slots=True)
class Boundary:
    """A condition on the surfaces that pass all its filters, and that no later boundary takes."""

    name: str = ""
    part: str = ""
    facing: str = ""
    sides: str | Sequence[str] = ()
    x: Numbers = ()
    y: Numbers = ()
    z: Numbers = ()
    temperature: Value | None = None
    flux: Value | None = None
    power: Value | None = None
    h: Value | None = None
    emissivity: Value | None = None
    ambient: Value | None = None
    surroundings: Value | None = None


@dataclass(slots=True)
class Probe:
    name: str = ""
    at: Numbers = ()


@dataclass(kw_only=True, slots=True)
class Grid:
    """About so many `cells` in all or on each axis, or else the widest `spacing`."""

    cells: Numbers = ()
    spacing: Numbers = ()
    graded: bool | None = None


@dataclass(slots=True)
class Time:
    """`initial` is a temperature, a formula in x, y and z, or "steady". The tolerance is in kelvin."""

    end: float | None = None
    initial: Value | None = None
    every: float | None = None
    tolerance: float | None = None


@dataclass(kw_only=True, slots=True)
class Case:
    """Without `time` it is steady."""

    temperature_unit: Literal["K", "C"] | None = None
    title: str = ""
    depth: float | None = None
    area: float | None = None
    residual: float | None = None
    materials: list[Material] = field(default_factory=list)
    labels: Labels | None = None
    parts: list[Part] = field(default_factory=list)
    contacts: list[Contact] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    boundaries: list[Boundary] = field(default_factory=list)
    probes: list[Probe] = field(default_factory=list)
    grid: Grid = field(default_factory=Grid)
    time: Time | None = None


class Region(NamedTuple):
    """Temperatures, a volume or a boundary's area, and the watts that enter the solid from a source or a boundary."""

    mean: float
    min: float
    max: float
    size: float
    flow: float


class Energy(NamedTuple):
    """In watts, or for a transient in joules. The imbalance is a share of the heat that has moved."""

    generated: float
    entered: float
    stored: float
    imbalance: float


@dataclass(repr=False)
class Readings:
    """What the solid is like at one time, by name."""

    time: float
    probes: dict[str, float]
    parts: dict[str, Region]
    sources: dict[str, Region]
    boundaries: dict[str, Region]


@dataclass(repr=False)
class Result(Readings):
    """The last readings. `temperature` has the axes z, y and x and NaN in voids; `edges` go from x to z."""

    temperature: NDArray[np.floating]
    edges: list[NDArray[np.float64]]
    energy: Energy
    history: list[Readings]
    coarser: Readings | None
    report: Report
    summary: str

    def __repr__(self) -> str:
        return self.summary.rstrip()


def read_case(path: Path) -> Case:
    """Reads a TOML case file."""
    kinds = {"materials": Material, "parts": Part, "contacts": Contact, "sources": Source, "boundaries": Boundary}
    kinds |= {"probes": Probe, "labels": Labels, "grid": Grid, "time": Time}

    def built(kind: Any, value: Any) -> Any:
        if isinstance(value, list):
            return [built(kind, item) for item in value]
        if isinstance(value, dict):
            return kind(**{key: built(kinds.get(key, Table), item) for key, item in value.items()})
        return value

    return built(Case, _core.read_case(path))


def solve(
    case: Case | Path,
    *,
    refine: bool = False,
    out: Path | Sequence[Path] = (),
    slice: str = "",
    **options: Unpack[JobOptions],
) -> Any:
    """Solves a case or a case file, and returns its `Result`. `inspan.iterate` lists the `options` of every job.

    Args:
        refine: Solves it again with every cell halved. The first answer is the result's `coarser`.
        out: Files to write: the field as .npy or .vtr, a series as .pvd, a heat map as .png, the history as .csv.
        slice: The plane of a 3D heat map, such as "z=0.001".
    """
    if options.get("checkpoint"):
        raise InputError("a case keeps no checkpoint")
    if isinstance(case, Case) and case.labels is not None and case.labels.cells is not None:
        case = replace(case, labels=replace(case.labels, cells=copy_of(as_numpy(case.labels.cells), "float32")))
    outputs = [out] if isinstance(out, str | os.PathLike) else list(out)
    with Job(options) as job:
        settings = (case, precision_of(options) or "float64", refine, outputs, slice)
        if options.get("explain"):
            return job.team.explain_case(*settings)
        found = job.team.solve_case(*settings, job.progress)
        result = Result(
            **vars(readings_of(*found["readings"])),
            temperature=found["temperature"].release(),
            edges=[np.array(edges) for edges in found["edges"]],
            energy=Energy(*found["energy"]),
            history=[readings_of(*one) for one in found["history"]],
            coarser=found["coarser"] and readings_of(*found["coarser"]),
            report=found["report"],
            summary=found["summary"],
        )
        return job.outcome(result, result.report)


def readings_of(time: float, probes: Any, *groups: Any) -> Readings:
    return Readings(time, dict(probes), *({name: Region(*one) for name, one in group.items()} for group in groups))
