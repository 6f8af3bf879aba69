import os
import subprocess
import sys
from pathlib import Path

import pytest

import inspan

HERE = Path(__file__).resolve().parent


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_ranks_give_the_bits_of_one_process_and_share_their_errors(ranks):
    command = [HERE.parent / "mpirun", str(ranks), sys.executable, "-m", "mpi4py", HERE / "on_ranks.py"]
    environment = {**os.environ, "PYTHONPATH": str(Path(inspan.__file__).parents[1])}
    result = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False, env=environment)
    if result.returncode == 77:
        pytest.skip("no mpirun, or no network namespace")
    assert result.returncode == 0, result.stderr


def test_something_else_is_no_communicator():
    with pytest.raises(inspan.InputError, match="mpi4py"):
        inspan.Team(comm="world")
