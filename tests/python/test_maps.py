import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

import inspan

RANDOM = np.random.default_rng(0)


@inspan.map
def saxpy(x, y, a=2):
    return a * x + y


def test_each_cell_of_any_shape_is_an_item():
    x, y = RANDOM.integers(0, 99, (2, 4, 5, 6, 7)).astype(np.float32)
    np.testing.assert_array_equal(saxpy(x.T, y.T, a=3), (3 * x + y).T, strict=True)
    assert saxpy([1.0], [2.0]) == [4]
    assert pickle.loads(pickle.dumps(saxpy))([1], [2]).dtype == np.int64
    wanted = 2 * x + y
    assert saxpy(x, y, out=y) is y
    np.testing.assert_array_equal(y, wanted)


def test_own_arrays_stay_arrays():
    x = inspan.Array(np.arange(5.0))
    doubled = saxpy(x, x, 1)
    assert saxpy(doubled, x, out=x) is x
    np.testing.assert_array_equal(x.numpy(), 5 * np.arange(5))


def test_results_come_in_their_order_and_maps_fuse():
    @inspan.map
    def several(key, weight, bins: int):
        value = saxpy(weight, 1)
        return inspan.reduce_by_key(key, bins, inspan.sum(value)), inspan.max(key), inspan.scan(inspan.sum(value))

    key, weight = RANDOM.integers(0, 200, 5000).astype(np.uint8), RANDOM.random(5000)
    totals, most, running = inspan.reduce(several, key, weight, 256)
    np.testing.assert_allclose(totals, np.bincount(key, 2 * weight + 1, 256), rtol=1e-14)
    np.testing.assert_allclose(running, np.cumsum(2 * weight + 1), rtol=1e-13)
    assert most == key.max()


def test_rows_loops_and_all_pairs():
    @inspan.map
    def blocks(own: inspan.Row, others: inspan.Whole):
        pairs = inspan.all_pairs(own, others, lambda a, b: abs(a - b))
        low, high = inspan.loop(
            0, own.size, (1.0, 0), lambda k, so_far: (inspan.min(so_far[0], own[k]), inspan.max(so_far[1], own[k]))
        )
        return pairs.row(), pairs.least()[1][0], inspan.side_by_side([low, high, others[0, 1]])

    a, b = RANDOM.random((30, 4), np.float32), RANDOM.random((9, 4), np.float32)
    distances, nearest, ends = blocks(a, b)
    np.testing.assert_allclose(distances, cdist(a, b, "cityblock"), rtol=1e-6)
    np.testing.assert_array_equal(nearest, distances.argmin(1))
    np.testing.assert_array_equal(ends, np.column_stack([a.min(1), a.max(1), np.full(30, b[0, 1])]), strict=True)
    with pytest.raises(inspan.InputError, match="argument 1 has the shape 9x3"):
        blocks(a, b[:, :3])


def test_sparse_rows_in_any_format():
    @inspan.map
    def product(a, x: inspan.Whole):
        return a.sum(lambda value, j: value * x[j])

    a, x = sparse.random_array((40, 30), density=0.2, rng=1), RANDOM.random(30)
    for form in (a, a.tocsc(), sparse.csr_matrix(a)):
        np.testing.assert_allclose(product(form, x), a @ x)
    with pytest.raises(inspan.InputError, match="out of range"):
        product(a, x[:5])


def test_mistakes_are_named():
    with pytest.raises(inspan.InputError, match=r"\(2,\) and \(3,\)"):
        saxpy([1, 2], [1, 2, 3])
    with pytest.raises(inspan.InputError, match=r"inspan\.loop"):
        summed(np.eye(2))
    with pytest.raises(inspan.InputError, match="real numbers"):
        saxpy([1j], [1j])


@inspan.map
def summed(row: inspan.Row):
    return sum(row)
