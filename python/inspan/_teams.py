"""Teams, and what all jobs share: the choice of a team, progress, checkpoints and traces."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from numbers import Number
from typing import Any, Literal, TypedDict

from . import _core
from ._arrays import Array
from ._core import InputError, Progress, Report

Path = str | os.PathLike[str]


class TeamOptions(TypedDict, total=False):
    devices: str | Sequence[str] | None
    balance: Literal["dynamic", "static", "equal"]
    shares: Sequence[float] | None
    memory: int | str | None
    scratch: Path | None
    fast_math: bool
    tune: bool
    fused_steps: int
    wait_for_compiler: bool
    way: Literal["automatic", "resident", "streamed"]
    fpga_binary: Path | None
    comm: Any


class JobOptions(TeamOptions, total=False):
    team: Team | None
    precision: Literal[32, 64] | None
    progress: Callable[[Progress], object] | Any
    checkpoint: Path | None
    resume: bool
    checkpoint_every: float | None
    trace: Path | None
    explain: bool
    return_report: bool


TEAM_KEYS = TeamOptions.__optional_keys__
JOB_KEYS = JobOptions.__optional_keys__
Hashed = str | Number | os.PathLike


def choice(what: str, names: Any, name: str) -> Any:
    try:
        return names[name]
    except KeyError:
        raise InputError(f"{what}: expected one of {', '.join(names.__members__)}, not {name!r}") from None


@cache
def ranks_key(comm_type: Any) -> int:
    return comm_type.Create_keyval()


def ranks_of(comm: Any) -> _core.Ranks:
    """They stay with the communicator, so that its teams count their exchanges together."""
    if not (hasattr(comm, "Is_inter") and hasattr(comm, "handle") and comm) or comm.Is_inter():
        raise InputError(f"comm: expected an intracommunicator of mpi4py 4 or later, not {comm!r}")
    key = ranks_key(comm.__class__)
    if comm.Get_attr(key) is None:
        comm.Set_attr(key, _core.Ranks(comm.handle))
    return comm.Get_attr(key)


class Team:
    """Devices that run jobs together, for the `team=` of any job. Jobs on one team take turns.

    A job also takes these settings itself, and then reuses a team that has them.

    Args:
        devices: Such as "cpu,cuda:0" or ["cpu@0-7", "opencl:1"]. By default, every device that pays.
        balance: "dynamic" follows the measured rates, "static" measures once, and "equal" splits evenly.
        shares: A weight for each device, which fixes the split.
        memory: The most of the host's memory for a run to hold, in bytes or as text such as "2G".
        scratch: The folder in which streamed grids wait between passes.
        fast_math: Gives up equal bits for hardware approximations and flushed subnormals.
        tune: Searches for the fastest schedule, and remembers it.
        fused_steps: The most steps in one pass over memory.
        wait_for_compiler: Starts in compiled code, where the interpreter would otherwise begin.
        way: Makes runs "resident" or "streamed".
        fpga_binary: Built from the source of `emit_source`.
        comm: An mpi4py communicator, whose ranks all make the same calls and share the work.
        trace: Records what each device does, for `Team.trace`.
    """

    def __init__(
        self,
        devices: str | Sequence[str] | None = None,
        *,
        balance: str = "dynamic",
        shares: Sequence[float] | None = None,
        memory: int | str | None = None,
        scratch: Path | None = None,
        fast_math: bool = False,
        tune: bool = False,
        fused_steps: int = 0,
        wait_for_compiler: bool = False,
        way: str = "automatic",
        fpga_binary: Path | None = None,
        comm: Any = None,
        trace: bool = False,
    ) -> None:
        options = _core.TeamOptions()
        options.devices = devices if isinstance(devices, str) else ",".join(devices or ())
        options.balance, options.way = choice("balance", _core.Balance, balance), choice("way", _core.Way, way)
        options.shares = [] if shares is None else [float(share) for share in shares]
        options.memory_bytes = _core.parse_bytes(memory) if isinstance(memory, str) else int(memory or 0)
        options.scratch_folder = os.fspath(scratch or options.scratch_folder)
        options.fpga_binary = os.fspath(fpga_binary or "")
        options.fast_math, options.tune, options.trace = bool(fast_math), bool(tune), bool(trace)
        options.fused_steps, options.wait_for_compiler = fused_steps, bool(wait_for_compiler)
        if comm is not None:
            options.ranks = ranks_of(comm)
        self._ranks, self._team = options.ranks, _core.Team(options)

    def set_shares(self, shares: Sequence[float] | None) -> None:
        """Fixes the split of later jobs. With None, it follows `balance` again."""
        self._team.set_shares([] if shares is None else [float(share) for share in shares])

    def pin(self, array: Array) -> None:
        """Locks an array in the host's memory, so that GPUs reach it at the full rate of their links."""
        self._team.pin(array._cells)

    def trace(self) -> str:
        """All its jobs so far in the Chrome trace format, which Perfetto opens. It needs `trace=True`."""
        return self._team.trace()


# Teams keep compiled code and measured rates. A job takes one out, so that jobs in other threads get their own.
MOST_IDLE_SETTINGS = 8
idle_teams: dict[object, list[Team]] = {}


def showing(bar: Any) -> Callable[[Progress], None]:
    """Drives a tqdm bar."""

    def show(progress: Progress) -> None:
        bar.total = bar.total or 100
        shares = (f"{device.name} {device.share:.0%}" for device in progress.devices if device.share)
        bar.set_postfix_str(", ".join(shares), refresh=False)
        bar.update(round(progress.fraction * bar.total) - bar.n)

    return show


def precision_of(options: Any) -> str | None:
    bits = options.get("precision")
    if bits not in (None, 32, 64):
        raise InputError(f"precision: expected 32 or 64, not {bits!r}")
    return bits and f"float{bits}"


def hashable(name: str, value: Any) -> object:
    return ranks_of(value) if name == "comm" else value if isinstance(value, Hashed) else tuple(value)


class Job:
    """Holds a team for the length of a `with`."""

    progress: Any = None
    checkpoint: _core.Checkpoint | None = None
    key: object = ()

    def __init__(self, options: Any, gpu: int | None = None) -> None:
        self.options = options
        settings = {}
        if options:
            if unknown := options.keys() - JOB_KEYS:
                raise TypeError(f"unexpected keyword argument '{min(unknown)}'")
            settings = {name: options[name] for name in TEAM_KEYS & options.keys() if options[name] is not None}
            self._read(options)
        if (team := options.get("team")) is None:
            team = self._take_team(settings if gpu is None else {"devices": f"cuda:{gpu}", **settings})
        elif settings:
            raise InputError(f"{min(settings)} is a setting of the team; give it to inspan.Team, or leave out team=")
        else:
            self.key = None
        self.holder, self.team = team, team._team
        if options and (path := options.get("checkpoint")):
            resume, every = bool(options.get("resume")), options.get("checkpoint_every")
            self.checkpoint = _core.Checkpoint(path, resume, every, team._ranks)

    def _read(self, options: Any) -> None:
        progress = options.get("progress")
        self.progress = showing(progress) if hasattr(progress, "set_postfix_str") else progress
        if not (self.progress is None or callable(self.progress)):
            raise InputError(f"progress: expected a function or a tqdm bar, not {progress!r}")
        if not options.get("checkpoint") and (options.get("resume") or options.get("checkpoint_every") is not None):
            raise InputError("resume and checkpoint_every need checkpoint=FILE")
        if path := options.get("trace"):
            if options.get("team") is not None:
                raise InputError("trace is a setting of the team; use inspan.Team(trace=True) and its trace()")
            _core.require_creatable(path)

    def _take_team(self, settings: dict[str, Any]) -> Team:
        if settings:
            self.key = frozenset((name, hashable(name, value)) for name, value in settings.items())
        if self.options.get("trace"):
            self.key = None
            return Team(**settings, trace=True)
        try:
            return idle_teams[self.key].pop()
        except LookupError:
            return Team(**settings)

    def __enter__(self) -> Job:
        return self

    def __exit__(self, *_: object) -> None:
        if self.key is None:
            return
        idle_teams.setdefault(self.key, []).append(self.holder)
        if len(idle_teams) > MOST_IDLE_SETTINGS:
            with suppress(KeyError):
                del idle_teams[list(idle_teams)[0]]  # noqa: RUF015 (another thread may be adding one)

    def outcome(self, result: Any, report: Report) -> Any:
        """Once the result is safe."""
        if not self.options:
            return result
        if self.checkpoint:
            self.checkpoint.finish()
        if (path := self.options.get("trace")) and self.holder._ranks.is_first:
            _core.write_text(path, self.team.trace())
        return (result, report) if self.options.get("return_report") else result
