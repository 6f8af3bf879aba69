"""A process that hosts one peer. It answers each line of JSON on its input with one on its output."""

import gc
import importlib
import json
import os
import statistics
import sys
import time
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from .cases import Case
from .peers import PEERS, Run, Variants

MOST_RUNS = 5
ENOUGH_SECONDS = 0.6


def rate(case: Case, run: Run) -> float:
    """In Gcell/s: the median of the runs after the first."""
    seconds: list[float] = []
    while len(seconds) < 3 or (len(seconds) <= MOST_RUNS and sum(seconds) < ENOUGH_SECONDS):
        start = time.perf_counter()
        run.advance()
        seconds.append(time.perf_counter() - start)
    return 1e-9 * case.cells * (run.steps or case.steps) / statistics.median(seconds[1:])


def difference(case: Case, file: str, run: Run) -> float:
    """The largest difference from Inspan's fields, as a share of the field's largest value."""
    run.advance()
    expected = np.fromfile(file, case.precision).reshape(-1, *case.shape)
    pairs = zip(run.fields(), expected, strict=True)
    largest = np.max([np.abs(ours - theirs).max() / np.abs(theirs).max() for ours, theirs in pairs])
    if not np.isfinite(largest):
        raise ArithmeticError("a result is not finite")
    return float(largest)


def describe(error: Exception) -> str:
    traceback.print_exception(error)
    return f"{type(error).__name__}: {str(error)[:300]}"


class Host:
    def __init__(self, name: str, gpu: bool) -> None:
        self.peer, self.gpu = PEERS[name], gpu
        self.module = importlib.import_module(f".peers.{name}", __package__)
        self.compiled: dict[Case, Variants] = {}

    def variants(self, case: Case) -> Variants:
        if case not in self.compiled:
            self.compiled[case] = self.module.variants(case, self.gpu)
        return self.compiled[case]

    def each(self, case: Case, use: Callable[[Run], Any]) -> tuple[dict[str, Any], dict[str, str]]:
        """What `use` gives for each variant, and the errors of those that failed."""
        results, errors = {}, {}
        for name, start in self.variants(case).items():
            try:
                results[name] = use(start())
            except Exception as error:
                errors[name] = describe(error)
            if release := getattr(self.module, "release", None):
                gc.collect()
                release()
        if not results:
            raise RuntimeError("; ".join(errors.values()))
        return results, errors

    def prepare(self, case: Case) -> dict[str, Any]:
        self.variants(case)
        if self.peer.lazy:
            self.each(case, lambda run: run.advance())
        return {}

    def check(self, case: Case, file: str) -> dict[str, Any]:
        differences, errors = self.each(case, partial(difference, case, file))
        return {"difference": max(differences.values()), "tolerance": case.tolerance, "failed_variants": errors}

    def time(self, case: Case) -> dict[str, Any]:
        rates, errors = self.each(case, partial(rate, case))
        return {"gcells_per_s": max(rates.values()), "variants": rates, "failed_variants": errors}


def main() -> None:
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # Whatever a library prints goes to the log.
    host = Host(sys.argv[1], sys.argv[2] == "gpu")
    gc.freeze()  # Collections then skip the libraries' own objects.
    for line in sys.stdin:
        action, case, *arguments = json.loads(line)
        try:
            answer = getattr(host, action)(Case.parse(case), *arguments)
        except Exception as error:
            answer = {"error": describe(error)}
        print(json.dumps(answer), file=answers, flush=True)
        gc.freeze()


if __name__ == "__main__":
    main()
