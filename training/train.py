"""Trains one of the learned model's sets of weights from a seed, and writes it where the build takes it from.

It needs PyTorch and scikit-image. Its scores are on patches that it keeps aside from its own pictures.
"""

from __future__ import annotations

import argparse
import struct
import time
from pathlib import Path

import numpy as np
import torch
from network import Diffusion, Form, to_cells
from optimiser import Optimiser
from pictures import Array, collection, noise, patch
from torch import Tensor

WEIGHTS = Path(__file__).resolve().parents[1] / "src/solvers/denoise/learned"
# Each has its form, and its iterations.
SETS = {
    "grey": (Form(rank=2, colours=1, side=3, filters=36, steps=8), 60_000),
    "grey-best": (Form(rank=2, colours=1, side=3, filters=72, steps=12), 60_000),
    "colour": (Form(rank=2, colours=3, side=3, filters=60, steps=6), 8_000),
    "volume": (Form(rank=3, colours=1, side=2, filters=60, steps=10), 8_000),
}
BATCH, RATE, QUIET = 4, 0.012, 0.1


def batch(random: np.random.Generator, pictures: list[Array], form: Form, correlated: float) -> list[Tensor]:
    """Clean and noisy cells in units of the noise, each one's weight in the loss, and the noise's correlation."""
    clean = np.stack([patch(random, pictures, 56 if form.rank == 2 else 20) for _ in range(BATCH)])
    sigma = 3 + 57 * random.random(BATCH) ** 1.3
    correlation = np.full(form.rank, random.uniform(0, 0.8) * (random.random() < correlated))
    correlation[:-2] *= random.choice([0, 0.5, 1])
    space = tuple(range(2, clean.ndim))
    clean = ((clean - clean.mean(space, keepdims=True)).T / sigma).T.astype(np.float32)
    added = noise(random, clean.shape, correlation)
    # A model that has never seen less noise than it is told of makes patterns out of a quiet background.
    for quiet in np.flatnonzero(random.random(BATCH) < QUIET):
        added[quiet, ..., : random.integers(added.shape[-1] // 2, 2 * added.shape[-1])] *= random.random() ** 2.5
    cells = [to_cells(torch.tensor(values)) for values in (clean, clean + added)]
    return [*cells, torch.tensor(sigma / 25 * (1 - correlation.mean())).float(), torch.tensor(correlation).float()]


def errors(model: Diffusion, clean: Tensor, noisy: Tensor, correlation: Tensor) -> Tensor:
    return (model(noisy, correlation) - clean).square().transpose(0, 1).flatten(1).mean(1)


def train(form: Form, iterations: int, seed: int, device: str, checkpoint: Path | None) -> Diffusion:
    torch.manual_seed(seed)
    random = np.random.default_rng(seed)
    pictures = collection(random, form.rank, form.colours, 64)
    kept = [[part.to(device) for part in batch(random, pictures, form, 0)] for _ in range(48)]
    model = Diffusion(form).to(device)
    optimiser, start = Optimiser(model.parameters()), time.monotonic()
    taken = 0
    if checkpoint and checkpoint.exists():
        taken, model, optimiser, random = torch.load(checkpoint, weights_only=False)
    for done in range(taken + 1, iterations + 1):
        clean, noisy, weight, correlation = (part.to(device) for part in batch(random, pictures, form, 0.2))
        # The root is between the mean error, which busy patches would rule, and the mean of its decibels.
        (errors(model, clean, noisy, correlation) * weight + 0.005).sqrt().mean().backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.5)
        optimiser.step(RATE * min(done / 100, 1.002 - done / iterations))
        if checkpoint and done % 500 == 0:
            draft = checkpoint.with_suffix(".draft")
            torch.save((done, model, optimiser, random), draft)
            draft.replace(checkpoint)
        if done % (iterations // 4) == 0:
            with torch.no_grad():
                gain = -10 * torch.cat([errors(model, a, b, c) for a, b, _, c in kept]).log10().mean()
            print(
                f"{done} iterations, {time.monotonic() - start:.0f} s: the error is {gain:.3f} dB under the noise",
                flush=True,
            )
    return model


def save(model: Diffusion, path: Path) -> None:
    """The form as five int32, then float32 with the steps on the first axis of each array. All are little-endian."""
    form = model.form
    arrays = (*model.filters(), model.mix**2, model.gains, model.pull)
    header = struct.pack("<5i", form.rank, form.colours, form.side, form.filters, form.steps)
    path.write_bytes(header + b"".join(array.detach().cpu().numpy().astype("<f4").tobytes() for array in arrays))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=SETS)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cpu", help="PyTorch's name for it; one core of a CPU gives equal bits")
    parser.add_argument("--folder", type=Path, default=WEIGHTS)
    parser.add_argument("--checkpoint", type=Path, help="keeps the progress, and goes on from it; it is a pickle")
    given = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    form, iterations = SETS[given.name]
    print(f"{form}: {form.operations():.0f} operations a pixel")
    save(train(form, iterations, given.seed, given.device, given.checkpoint), given.folder / f"{given.name}.weights")


if __name__ == "__main__":
    main()
