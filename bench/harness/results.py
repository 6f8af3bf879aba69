"""What one run of the benchmark found, as it is saved in JSON."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

# A measurement with `gcells_per_s`, a check with `difference` and `tolerance`, or else `error` or `skipped`.
Entry = dict[str, Any]
INSPAN = "inspan"


@dataclass
class Results:
    device: str
    command: str
    peers: list[str]
    groups: dict[str, str] = field(default_factory=dict)  # Of each case.
    timings: dict[str, dict[str, Entry]] = field(default_factory=dict)  # By case, and then Inspan or a peer.
    checks: dict[str, dict[str, Entry]] = field(default_factory=dict)

    @staticmethod
    def load(file: Path) -> "Results":
        return Results(**json.loads(file.read_text()))

    def save(self, file: Path) -> None:
        partial = file.with_name(file.name + ".partial")
        partial.write_text(json.dumps(asdict(self), indent=1) + "\n")
        partial.replace(file)

    def rate(self, case: str, who: str = INSPAN) -> float | None:
        return self.timings.get(case, {}).get(who, {}).get("gcells_per_s")

    def speedup(self, case: str) -> float | None:
        """Over the best peer."""
        ours, best = self.rate(case), max((self.rate(case, peer) or 0 for peer in self.peers), default=0)
        return ours / best if ours and best else None

    def in_group(self, group: str) -> list[str]:
        return [case for case in self.timings if self.groups[case] == group]

    def problems(self) -> list[str]:
        """Each failure, and each disagreement."""
        lines = []
        for case, entries in (*self.timings.items(), *self.checks.items()):
            for who, entry in entries.items():
                if "error" in entry:
                    lines.append(f"{who} failed on {case}: {entry['error']}")
                elif entry.get("difference", 0) > entry.get("tolerance", 0):
                    lines.append(f"{who} differs on {case} by {entry['difference']:.1e}, over {entry['tolerance']:.0e}")
                lines += [f"{who} ({n}) failed on {case}: {e}" for n, e in entry.get("failed_variants", {}).items()]
        return [" ".join(line.split()) for line in lines]
