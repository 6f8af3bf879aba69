"""Runs the peers in processes of their own, which compile side by side and are then timed one at a time."""

import json
import select
import subprocess
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from typing import Any

from .cases import Case
from .install import environment, interpreter
from .peers import CORES, FOLDER, PEERS

PATIENCE_SECONDS = 120
Answer = dict[str, Any]


class Worker:
    """One process of a peer, and the cases that it checks and times. It starts again if it dies."""

    def __init__(self, peer: str, gpu: bool) -> None:
        self.peer, self.gpu = peer, gpu
        self.checks: list[Case] = []
        self.cases: list[Case] = []
        self.log = FOLDER / f"{peer}.log"
        self.process: subprocess.Popen[str] | None = None

    def ask(self, action: str, case: Case, *arguments: str) -> Answer:
        process = self.process = self.process or self.start()
        assert process.stdin
        assert process.stdout
        with suppress(BrokenPipeError):
            print(json.dumps([action, str(case), *arguments]), file=process.stdin, flush=True)
        answered = select.select([process.stdout], [], [], PATIENCE_SECONDS)[0]
        if answered and (line := process.stdout.readline()):
            return json.loads(line)
        self.close()
        cause = f"ended with status {process.returncode}" if answered else f"took over {PATIENCE_SECONDS} s"
        return {"error": f"its process {cause}; see {self.log}"}

    def start(self) -> "subprocess.Popen[str]":
        command = [str(interpreter(self.peer)), "-m", "harness.worker", self.peer, "gpu" if self.gpu else "cpu"]
        with self.log.open("a") as log:
            pipe, settings = subprocess.PIPE, environment(self.peer)
            return subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=settings, text=True)

    def close(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None


class Memory:
    """Makes threads wait for their share of the device's memory. One that needs it all goes alone."""

    def __init__(self, size: float) -> None:
        self.size, self.used, self.changed = size, 0, threading.Condition()

    @contextmanager
    def hold(self, needed: int) -> Iterator[None]:
        with self.changed:
            self.changed.wait_for(lambda: not needed or not self.used or self.used + needed <= self.size)
            self.used += needed
        try:
            yield
        finally:
            with self.changed:
                self.used -= needed
                self.changed.notify_all()


def deal(peer: str, gpu: bool, checks: list[Case], cases: list[Case], memory_bytes: int) -> list[Worker]:
    """Shares a peer's work among its processes. A huge case has its own, so that no earlier one holds memory."""
    FOLDER.mkdir(parents=True, exist_ok=True)
    workers = [Worker(peer, gpu) for _ in range(min(PEERS[peer].processes, CORES))]
    workers[0].log.write_text("")
    for n, case in enumerate(checks):
        workers[-1 - n % len(workers)].checks.append(case)
    alone = []
    for n, case in enumerate(cases):
        if case.bytes > memory_bytes / 4:
            alone.append(Worker(peer, gpu))
            alone[-1].cases.append(case)
        else:
            workers[n % len(workers)].cases.append(case)
    return [worker for worker in alone + workers if worker.checks or worker.cases]


def prepare(
    workers: list[Worker], files: dict[Case, str], memory_bytes: int, checked: Callable[[Case, str, Answer], None]
) -> dict[tuple[str, Case], Answer]:
    """Compiles every case and checks agreement with the results in `files`. Returns the failures to compile."""
    memory, lock, failures = Memory(memory_bytes / 2), threading.Lock(), {}

    def work(worker: Worker) -> None:
        for case in worker.checks:
            answer = worker.ask("check", case, files[case])
            with lock:
                checked(case, worker.peer, answer)
        for case in worker.cases:
            with memory.hold(case.bytes if PEERS[worker.peer].lazy else 0):
                if "error" in (answer := worker.ask("prepare", case)):
                    failures[worker.peer, case] = answer

    with ThreadPoolExecutor(CORES + 3) as threads:
        list(threads.map(work, workers))
    return failures
