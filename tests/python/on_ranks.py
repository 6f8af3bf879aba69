"""What test_mpi4py.py runs on each rank."""

import numpy as np
import pytest
from mpi4py import MPI

import inspan

comm = MPI.COMM_WORLD
together = {"comm": comm, "balance": "equal"}
random = np.random.default_rng(1)
field = random.uniform(0, 1, (300, 200)).astype(np.float32)
points = random.normal(size=(5000, 6)).astype(np.float32)

wanted = inspan.heat(field, 50)
result, report = inspan.heat(field, 50, return_report=True, **together)
assert result.tobytes() == wanted.tobytes()
assert [device.share > 0 for device in report.devices] == [True] * comm.size
assert inspan.denoise(field, **together).tobytes() == inspan.denoise(field).tobytes()
clusters, alone = inspan.kmeans(points, 7, **together), inspan.kmeans(points, 7)
assert clusters.cluster_centers.tobytes() == alone.cluster_centers.tobytes()
assert clusters.labels.tobytes() == alone.labels.tobytes()

# Each rank reads and stores only its own rows.
stored = np.zeros_like(field)
grid = inspan.heat(inspan.Array.from_rows(field), 50, **together)
grid.store(stored)
assert np.count_nonzero(stored.any(axis=1)) == len(field) // comm.size
assert comm.allreduce(stored).tobytes() == wanted.tobytes()

# An error that all meet leaves them able to go on, on any communicator.
half = comm.Split(comm.rank % 2)
for group in (comm, half):
    with pytest.raises(inspan.InputError, match="shares"):
        inspan.heat(field, 50, comm=group, shares=[1] * 9)
    assert inspan.heat(field, 50, comm=group).tobytes() == wanted.tobytes()


class Failing:
    shape, dtype = field.shape, field.dtype

    def __getitem__(self, rows):
        if comm.rank == comm.size - 1:
            raise OSError("the disk is gone")
        return field[rows]


with pytest.raises((OSError, inspan.Error), match="the disk is gone"):
    inspan.heat(inspan.Array.from_rows(Failing()), 50, comm=comm.Dup(), balance="equal")

if comm.rank > 0:
    with pytest.raises(inspan.Error, match="rank 0: it has left"):
        inspan.heat(field, 50, **together)
