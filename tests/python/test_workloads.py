"""The workloads against scikit-learn, SciPy and published answers."""

import os
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial.distance import cdist
from sklearn import cluster, datasets, linear_model, manifold

import inspan

DATA = Path(__file__).resolve().parents[2] / os.environ.get("INSPAN_TEST_DATA", "../shared/data")
IRIS, SPECIES = datasets.load_iris(return_X_y=True)
BLOBS, CLASSES = datasets.make_blobs(600, 7, centers=15, cluster_std=4, random_state=0)


def test_kmeans_finds_the_known_clusters_of_iris():
    assert inspan.kmeans(IRIS, 3, n_init=10).inertia == pytest.approx(78.8514, abs=1e-4)


@pytest.mark.parametrize("tol", [0, 1e-2])
@pytest.mark.parametrize("start", [BLOBS[:12], np.vstack([BLOBS[:4], np.full((1, 7), 1e3)])], ids=["points", "empty"])
def test_kmeans_follows_scikit_learn_from_the_same_start(start, tol):
    ours = inspan.kmeans(BLOBS, init=start, tol=tol)
    theirs = cluster.KMeans(len(start), init=start, n_init=1, tol=tol).fit(BLOBS)
    np.testing.assert_array_equal(ours.labels, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers, theirs.cluster_centers_, atol=1e-11)
    assert (ours.inertia, ours.n_iter) == (pytest.approx(theirs.inertia_), theirs.n_iter_)


def test_kmeans_starts_as_well_as_scikit_learn_and_minds_no_offset():
    ours = np.mean([inspan.kmeans(BLOBS, 15, random_state=seed).inertia for seed in range(10)])
    assert ours < 1.02 * np.mean(
        [cluster.KMeans(15, n_init=1, random_state=seed).fit(BLOBS).inertia_ for seed in range(10)]
    )
    far = inspan.kmeans((IRIS + 1e4).astype(np.float32), init=IRIS[[0, 50, 100]] + 1e4)
    assert far.cluster_centers.dtype == np.float32
    np.testing.assert_array_equal(far.labels, inspan.kmeans(IRIS, init=IRIS[[0, 50, 100]]).labels)
    assert inspan.kmeans(np.ones((5, 2)), 3).inertia == 0


@pytest.mark.parametrize("count", [1, 5, 70])
def test_knn_is_exact_and_breaks_ties_by_index(count):
    points = np.random.default_rng(0).integers(0, 12, (2500, 3))
    for queries in (points[:7], None):
        distances = cdist(points if queries is None else queries, points)
        if queries is None:
            np.fill_diagonal(distances, np.inf)
        found = inspan.knn(points, queries, count)
        np.testing.assert_array_equal(found.indices, distances.argsort(1, kind="stable")[:, :count])
        np.testing.assert_array_equal(found.distances, np.sort(distances, 1)[:, :count])


def test_mds_follows_scikit_learn_from_the_same_start():
    start, distances = BLOBS[:300, :3], cdist(BLOBS[:300], BLOBS[:300])
    embedding, stress, n_iter = manifold.smacof(
        distances, init=start, n_init=1, eps=1e-6, normalized_stress=False, return_n_iter=True
    )
    for ours in (inspan.mds(BLOBS[:300], init=start), inspan.mds(distances, metric="precomputed", init=start)):
        np.testing.assert_allclose(ours.embedding, embedding, atol=1e-7)
        assert (ours.stress, ours.n_iter) == (pytest.approx(stress), n_iter)


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
@pytest.mark.parametrize(("classes", "fit_intercept"), [(2, True), (2, False), (15, True)])
def test_logistic_regression_finds_scikit_learns_minimum(form, classes, fit_intercept):
    points, names = BLOBS * [1, 30, 0.1, 1, 1, 1, 1] + 5, np.array(list("abcdefghijklmno"))[CLASSES % classes]
    ours = inspan.logistic_regression(form(points), names, C=0.3, fit_intercept=fit_intercept, tol=1e-7)
    theirs = linear_model.LogisticRegression(
        C=0.3, fit_intercept=fit_intercept, tol=1e-10, solver="newton-cholesky"
    ).fit(points, names)
    np.testing.assert_allclose(ours.coef, theirs.coef_, atol=3e-4)
    np.testing.assert_allclose(ours.predict_proba(points), theirs.predict_proba(points), atol=1e-4)
    np.testing.assert_array_equal(ours.predict(form(points)), theirs.predict(points))


def test_pagerank_gives_ldbcs_answer():
    if not (DATA / "pagerank").is_dir():
        pytest.skip("no public test data")
    rows = [[int(word) - 1 for word in line.split()] for line in (DATA / "pagerank/dir-input").read_text().splitlines()]
    wanted = np.loadtxt(DATA / "pagerank/dir-output")[:, 1]
    edges = np.transpose([(row[0], end) for row in rows for end in row[1:]])
    graph = sparse.coo_array((np.ones(edges.shape[1], bool), edges), (len(wanted),) * 2)
    np.testing.assert_allclose(inspan.pagerank(graph), wanted, rtol=1e-4)
    np.testing.assert_allclose(inspan.pagerank(graph.tocsr(), max_iter=14, tol=0), wanted, rtol=1e-4)


def test_pagerank_solves_its_equations_with_weights_a_hub_and_dead_ends():
    graph, landing = sparse.random_array((2500, 2500), density=4e-4, rng=0).tolil(), np.arange(2500.0) % 3
    graph[:2200, 7] = 2
    graph = graph.tocsr()
    out = graph.sum(1)
    wanted = spsolve(sparse.eye_array(2500, format="csc") - 0.7 * (graph / np.where(out, out, 1)[:, None]).T, landing)
    for form in (graph, graph.tocsc()):
        np.testing.assert_allclose(
            inspan.pagerank(form, 0.7, personalization=landing, tol=1e-13), wanted / wanted.sum(), atol=1e-12
        )


def test_solve_agrees_with_a_direct_solver_at_any_scale():
    root = sparse.random_array((400, 400), density=0.02, rng=0)
    a, b = (root @ root.T + 0.01 * sparse.eye_array(400)).tocsc(), np.sin(np.arange(400))
    wanted = spsolve(a, b)
    for scale in (1, 1e-200, 1e200):
        np.testing.assert_allclose(inspan.solve(a, scale * b, rtol=1e-11) / scale, wanted, atol=1e-7)
    assert inspan.solve(a, b, wanted, return_report=True)[1].parameters["iterations"] == 0
    assert not inspan.solve(a, 0 * b, wanted).any()


def test_matmul_is_numpys():
    a, b = BLOBS[:70].T.astype(np.float32), BLOBS[:70, :5].astype(np.float32)
    np.testing.assert_allclose(inspan.matmul(a, b), a @ b, rtol=1e-4, strict=True)
    np.testing.assert_allclose(inspan.matmul(sparse.csc_array(a), b), a @ b, rtol=1e-4, strict=True)
    out = np.empty((7, 5), np.float32, "F")
    assert inspan.matmul(a, b, out) is out
    np.testing.assert_array_equal(out, inspan.matmul(a, b))
    assert inspan.matmul(np.ones((2, 0)), np.ones((0, 3))).tolist() == [[0] * 3] * 2


@pytest.mark.parametrize("rows", [1, 4])
def test_a_few_rows_of_a_product_have_the_bits_of_the_whole(rows):
    a, b = BLOBS[:40], BLOBS[:70].T
    assert inspan.matmul(a[:rows], b).tobytes() == inspan.matmul(a, b)[:rows].tobytes()
    with pytest.raises(inspan.InputError, match="b has a NaN or an infinity in row 3, column 1"):
        inspan.matmul(0 * a[:rows], with_nan(b))


def with_nan(array):
    array = np.array(array)
    array[3, 1] = np.nan
    return array


def pointing_outside():
    matrix = sparse.eye_array(4, format="csr")
    matrix.indices[2] = 4
    return matrix


PATH = sparse.diags_array([-np.ones(49), np.full(50, 2.0), -np.ones(49)], offsets=[-1, 0, 1]).tocsr()


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: inspan.kmeans(with_nan(IRIS), 3), "kmeans: X has a NaN or an infinity in row 3, column 1"),
        (lambda: inspan.kmeans(IRIS[:0], 3), "0 points cannot form 3 clusters"),
        (lambda: inspan.kmeans(IRIS[0], 3), "a row of features"),
        (lambda: inspan.kmeans(IRIS, init=IRIS[:3, :2]), "init is 3x2"),
        (lambda: inspan.knn(np.float32(1e20 * IRIS)), "scale them"),
        (lambda: inspan.knn(IRIS, IRIS[:, :2]), "queries is 150x2"),
        (lambda: inspan.knn(IRIS, n_neighbors=150), "at most 149"),
        (lambda: inspan.mds(IRIS[:4], metric="precomputed"), "not symmetric"),
        (lambda: inspan.mds(IRIS, metric="precomputed"), "must be 150x150"),
        (lambda: inspan.logistic_regression(IRIS, SPECIES[1:]), "y is 149"),
        (lambda: inspan.logistic_regression(IRIS, 0 * SPECIES), "one class"),
        (lambda: inspan.logistic_regression(sparse.csr_array(with_nan(IRIS)), SPECIES), "row 3, column 1"),
        (lambda: inspan.pagerank(pointing_outside()), "the index 4 in row 2"),
        (lambda: inspan.pagerank(PATH), "negative"),
        (lambda: inspan.solve(PATH, np.ones(49)), "b is 49"),
        (lambda: inspan.solve(sparse.triu(PATH), np.ones(50)), "not symmetric"),
        (lambda: inspan.solve(PATH - sparse.eye_array(50), np.ones(50)), "not positive definite"),
        (lambda: inspan.solve(-PATH, np.ones(50)), "in row 0"),
        (lambda: inspan.matmul(IRIS, IRIS), "cannot multiply 150x4"),
        (lambda: inspan.matmul(IRIS.T, with_nan(IRIS)), "b has a NaN or an infinity in row 3, column 1"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(inspan.InputError, match=words):
        call()


@pytest.mark.parametrize(
    "call",
    [
        lambda: inspan.kmeans(BLOBS, 9, max_iter=2),
        lambda: inspan.mds(IRIS, max_iter=2),
        lambda: inspan.logistic_regression(IRIS, SPECIES, max_iter=2),
        lambda: inspan.pagerank(abs(PATH), max_iter=2),
        lambda: inspan.solve(PATH, np.ones(50), maxiter=2),
    ],
)
def test_failure_to_converge_is_an_error(call):
    with pytest.raises(inspan.Error, match="not converged in 2 iterations"):
        call()
