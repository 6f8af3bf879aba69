"""Trains one of the learned model's sets of weights from a seed, and writes it where the build takes it from.

It needs PyTorch and scikit-image. Its scores are on patches that it keeps aside from its own pictures.
"""

from __future__ import annotations

import argparse
import struct
import time
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import torch
from network import Diffusion, Form, to_cells
from optimiser import Optimiser
from pictures import Array, collection, noise, patch
from torch import Tensor
from torch.utils import data

WEIGHTS = Path(__file__).resolve().parents[1] / "src/solvers/denoise/learned"
RATE, QUIET = 0.012, 0.1


@dataclass(frozen=True)
class Course:
    form: Form
    iterations: int
    batch: int = 4
    workers: int = 0  # Processes that make the batches, each from drawn pictures of its own.
    turn_every: int = 40  # Iterations between two changes of the optimiser's bases.


SETS = {
    "grey": Course(Form(rank=2, colours=1, side=3, filters=36, steps=8), 60_000),
    "grey-best": Course(Form(rank=2, colours=1, side=3, filters=96, steps=12, hidden=1), 16_000, 48, 8, 120),
    "colour": Course(Form(rank=2, colours=3, side=3, filters=60, steps=6), 8_000),
    "volume": Course(Form(rank=3, colours=1, side=2, filters=60, steps=10), 8_000),
}


def batch(random: np.random.Generator, pictures: list[Array], course: Course, correlated: float) -> list[Tensor]:
    """Clean and noisy cells in units of the noise, each one's weight in the loss, and the noise's correlation."""
    form, size = course.form, course.batch
    clean = np.stack([patch(random, pictures, 56 if form.rank == 2 else 20) for _ in range(size)])
    sigma = 3 + 57 * random.random(size) ** 1.3
    correlation = np.full(form.rank, random.uniform(0, 0.8) * (random.random() < correlated))
    correlation[:-2] *= random.choice([0, 0.5, 1])
    space = tuple(range(2, clean.ndim))
    clean = ((clean - clean.mean(space, keepdims=True)).T / sigma).T.astype(np.float32)
    added = noise(random, clean.shape, correlation)
    # A model that has never seen less noise than it is told of makes patterns out of a quiet background.
    for quiet in np.flatnonzero(random.random(size) < QUIET):
        added[quiet, ..., : random.integers(added.shape[-1] // 2, 2 * added.shape[-1])] *= random.random() ** 2.5
    cells = [to_cells(torch.tensor(values)) for values in (clean, clean + added)]
    return [*cells, torch.tensor(sigma / 25 * (1 - correlation.mean())).float(), torch.tensor(correlation).float()]


class Batches(data.IterableDataset):  # type: ignore[misc]
    def __init__(self, course: Course, random: np.random.Generator, pictures: list[Array]) -> None:
        self.course, self.random, self.pictures = course, random, pictures

    def __iter__(self) -> Iterator[list[Tensor]]:
        if worker := data.get_worker_info():
            self.random = self.random.spawn(worker.num_workers)[worker.id]
            self.pictures = collection(self.random, self.course.form.rank, self.course.form.colours, 64)
        while True:
            yield batch(self.random, self.pictures, self.course, 0.2)


def errors(model: Diffusion, clean: Tensor, noisy: Tensor, correlation: Tensor) -> Tensor:
    return (model(noisy, correlation) - clean).square().transpose(0, 1).flatten(1).mean(1)


def train(course: Course, seed: int, device: str) -> Diffusion:
    torch.manual_seed(seed)
    form, iterations, random = course.form, course.iterations, np.random.default_rng(seed)
    pictures = collection(random, form.rank, form.colours, 4 if course.workers else 64)
    kept = [[part.to(device) for part in batch(random, pictures, course, 0)] for _ in range(192 // course.batch)]
    model = Diffusion(form).to(device)
    if device != "cpu":
        model = torch.cuda.make_graphed_callables(model, (kept[0][1].clone(), kept[0][3].clone()))
    optimiser, start = Optimiser(model.parameters()), time.monotonic()
    batches = data.DataLoader(Batches(course, random, pictures), None, num_workers=course.workers)
    for done, parts in zip(range(1, iterations + 1), batches, strict=False):
        clean, noisy, weight, correlation = (part.to(device) for part in parts)
        # The root is between the mean error, which busy patches would rule, and the mean of its decibels.
        (errors(model, clean, noisy, correlation) * weight + 0.005).sqrt().mean().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimiser.step(RATE * min(done / 100, 1.002 - done / iterations), course.turn_every)
        if done % (iterations // 4) == 0:
            with torch.no_grad():
                gain = -10 * torch.cat([errors(model, a, b, c) for a, b, _, c in kept]).log10().mean()
            print(
                f"{done} iterations, {time.monotonic() - start:.0f} s: the error is {gain:.3f} dB under the noise",
                flush=True,
            )
    return model


def save(model: Diffusion, path: Path) -> None:
    """The form as six int32, then float32 with the steps on the first axis of each array. All are little-endian."""
    arrays = (*model.filters(), model.mix**2, model.gains, model.pull)
    header = struct.pack("<6i", *astuple(model.form))
    path.write_bytes(header + b"".join(array.detach().cpu().numpy().astype("<f4").tobytes() for array in arrays))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=SETS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", choices=["cpu", "cuda"], help="one core of a CPU gives equal bits")
    parser.add_argument("--folder", type=Path, default=WEIGHTS)
    given = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.backends.cuda.matmul.allow_tf32 = True
    course = SETS[given.name]
    print(f"{course.form}: {course.form.operations():.0f} operations a pixel")
    save(train(course, given.seed, given.device), given.folder / f"{given.name}.weights")


if __name__ == "__main__":
    main()
