"""One run of the benchmark. The results are saved after every entry, so a run that is cut off keeps what it had."""

import sys
import tempfile
import time
from pathlib import Path

from . import pool
from .cases import Case
from .install import missing
from .peers import PEERS
from .results import INSPAN, Entry, Results
from .runner import Runner
from .suite import MEMBERS
from .table import cell, label

MEMORY_SHARE = 0.6  # A case may fill this much of the device, which leaves a peer room for its temporaries.


def takes(peer: str, case: Case) -> bool:
    """Receivers and the solver's cases compare Inspan with itself."""
    plain = not any(option.startswith("receivers") for option in case.options)
    return plain and case.member_name in (PEERS[peer].members or MEMBERS)


class Measurement:
    def __init__(self, runner: Runner, gpu: bool, memory_bytes: int, results: Results, file: Path) -> None:
        self.runner, self.gpu, self.memory_bytes, self.results, self.file = runner, gpu, memory_bytes, results, file
        self.started = time.monotonic()

    def say(self, words: str) -> None:
        print(f"{time.monotonic() - self.started:4.0f} s  {words}", file=sys.stderr, flush=True)

    def timed(self, case: Case, who: str, entry: Entry) -> None:
        self.results.timings.setdefault(str(case), {})[who] = entry
        self.results.save(self.file)

    def checked(self, case: Case, who: str, entry: Entry) -> None:
        self.results.checks.setdefault(str(case), {})[who] = entry
        self.results.save(self.file)

    def time_inspan(self, cases: list[Case]) -> list[Case]:
        """Returns the cases that fit the device."""
        fitting = [case for case in cases if case.bytes <= MEMORY_SHARE * self.memory_bytes]
        for case in cases:
            self.timed(case, INSPAN, {} if case in fitting else {"skipped": f"needs {case.bytes / 1e9:.0f} GB"})
        for case, entry in self.runner.run(fitting):
            self.timed(case, INSPAN, entry)
            self.say(f"{label(str(case))}: Inspan {cell(entry)}")
        return fitting

    def dump(self, cases: list[Case], folder: str) -> dict[Case, str]:
        """Inspan's results on the small grids."""
        files = {}
        for case, entry in self.runner.run(list(dict.fromkeys(case.for_check() for case in cases)), "--dump", folder):
            if "file" in entry:
                files[case] = entry["file"]
            else:
                self.checked(case, INSPAN, entry)
        return files

    def present_peers(self, cases: list[Case]) -> list[str]:
        lacks = {peer: missing(peer) for peer in self.results.peers}
        for peer in filter(lacks.get, lacks):
            self.say(f"{peer} is skipped: {lacks[peer]} is not installed (try --install)")
            for case in cases:
                self.timed(case, peer, {"skipped": "absent"})
        return [peer for peer in lacks if not lacks[peer]]

    def time_worker(self, worker: pool.Worker, cases: list[Case], failures: dict[tuple[str, Case], Entry]) -> None:
        for job in worker.cases:
            entry = failures.get((worker.peer, job)) or worker.ask("time", job)
            self.say(f"{label(str(job))}: {worker.peer} {cell(entry)}")
            for case in cases:
                if takes(worker.peer, case) and case.for_peers(self.gpu) == job:
                    self.timed(case, worker.peer, entry)
        worker.close()

    def run(self, cases: list[Case], timing: bool) -> None:
        timed = self.time_inspan(cases) if timing else []
        peers = self.present_peers(timed)
        with tempfile.TemporaryDirectory() as folder:
            files = self.dump([case for case in cases if any(takes(peer, case) for peer in peers)], folder)
            workers = []
            for peer in peers:
                checks = [case for case in files if takes(peer, case)]
                jobs = list(dict.fromkeys(case.for_peers(self.gpu) for case in timed if takes(peer, case)))
                workers += pool.deal(peer, self.gpu, checks, jobs, self.memory_bytes)
            try:
                self.say("compiling the peers and checking their results")
                failures = pool.prepare(workers, files, self.memory_bytes, self.checked)
                # Huge cases go last, when the other processes have given back their memory.
                for worker in sorted(workers, key=lambda worker: max((c.bytes for c in worker.cases), default=0)):
                    self.time_worker(worker, timed, failures)
            finally:
                for worker in workers:
                    worker.close()
