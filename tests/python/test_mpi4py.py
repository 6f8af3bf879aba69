from pathlib import Path

import pytest
from kernels import on_ranks

import inspan


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
def test_ranks_give_the_bits_of_one_process_and_share_their_errors(ranks):
    on_ranks(ranks, Path(__file__).with_name("on_ranks.py"))


def test_something_else_is_no_communicator():
    with pytest.raises(inspan.InputError, match="mpi4py"):
        inspan.Team(comm="world")
