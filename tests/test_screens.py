"""Perturbation screens: sparse counts, a control, and AnnData."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from quick import SHORT
from scipy import sparse

from mechsparse import MechanismSparsity
from mechsparse.inputs import Layout
from mechsparse.report import diagnose
from mechsparse.training import Config

GENES = [f"g{j}" for j in range(6)]
COUNTS = np.random.default_rng(0).poisson(1.0, (90, 6))
GUIDES = np.tile(["ko1", "none", "ko2"], 30)
ONE_HOT = GUIDES[:, None] == ["ko1", "ko2", "none"]
TABLE = pd.DataFrame(COUNTS, columns=GENES).assign(guide=GUIDES)


def tiny(max_edges=3, **options):
    config = Config(steps=12, search=SHORT)
    return MechanismSparsity(2, max_edges, config=config, random_state=0, progress=False, **options)


def read(x, actions, **roles):
    return Layout.discover(x, actions, 2000, **roles)


@pytest.mark.parametrize("kind", ["matrix", "array"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok", "bsr", "dia"])
def test_every_sparse_format_is_read_in_single_precision(form, kind):
    make = getattr(sparse, f"{form}_{kind}")
    frames = read(make(COUNTS.astype(float)), make(ONE_HOT))[1]
    np.testing.assert_array_equal(frames.x, COUNTS.astype(np.float32), strict=True)
    np.testing.assert_array_equal(frames.a, ONE_HOT.astype(np.float32), strict=True)


def test_sparse_sequences_and_episodes():
    x = COUNTS.reshape(9, 10, 6)
    for given in (sparse.coo_array(x), [*map(sparse.csr_array, x)]):
        frames = read(given, None)[1]
        np.testing.assert_array_equal(frames.x, COUNTS)
        assert frames.lengths.tolist() == [10] * 9


@pytest.mark.parametrize("value", [0.1, 2**24 + 1, -(2**24) - 1, 1e-60, 1e60, np.nan])
def test_no_value_is_rounded(value):
    x = COUNTS.astype(type(value))
    x[3, 2] = value
    for given in (sparse.csr_array(x), pd.DataFrame(x), x):
        np.testing.assert_array_equal(read(given, ONE_HOT)[1].x, x)


def test_sparse_columns_in_every_role():
    dense = TABLE.assign(dose=COUNTS[:, 0] / 3, on=COUNTS[:, 1] > 0, t=np.arange(90))
    thin = dense.astype({name: pd.SparseDtype(int, 0) for name in [*GENES, "t"]})
    thin = thin.astype({"dose": pd.SparseDtype(float, 0), "on": pd.SparseDtype(bool)})
    (ours, found), (layout, wanted) = (
        read(t, ["guide", "dose", "on"], time="t") for t in (thin, dense)
    )
    assert ours == layout
    np.testing.assert_array_equal(found.x, COUNTS.astype(np.float32), strict=True)
    np.testing.assert_array_equal(found.a, wanted.a)


def test_sparse_data_give_the_fit_of_dense_data():
    x, a = COUNTS.astype(float), ONE_HOT.astype(float)
    thin_x, thin_a = sparse.csc_matrix(COUNTS), sparse.coo_array(ONE_HOT)
    dense, thin = tiny().fit(x, actions=a), tiny().fit(thin_x, actions=thin_a)
    np.testing.assert_array_equal(thin.transform(thin_x), dense.transform(x))
    assert thin.score(thin_x, actions=thin_a) == dense.score(x, actions=a)
    assert diagnose(thin, thin_x, thin_a) == diagnose(dense, x, a)


@pytest.mark.parametrize(
    "x, cause",
    [
        (sparse.coo_array((10**7, 2000)), "20,000,000,000 values in x"),
        (sparse.coo_array((50_000, 30_000)), "30,000 observed columns"),
        (sparse.csr_array(COUNTS * 1j), "real numbers"),
        (sparse.csr_array([[0, np.inf]]), r"x\[0, 1\] is infinite"),
    ],
)
def test_sparse_refusals(x, cause):
    with pytest.raises(ValueError, match=cause):
        read(x, ONE_HOT)


@pytest.mark.parametrize("as_table", [False, True])
def test_a_screen_is_made_dense_once(as_table):
    n, genes, guides = 10_000, 400, 500
    x = sparse.eye_array(n, genes, dtype=int, format="csr")
    actions = sparse.csr_array((np.ones(n), (np.arange(n), np.arange(n) % guides)))
    if as_table:
        x = pd.DataFrame(x.toarray()).assign(guide=pd.Categorical(np.arange(n) % guides))
        actions = ["guide"]
    tracemalloc.start()
    frames = read(x, actions)[1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (frames.x.sum(), frames.a.sum(0).tolist()) == (genes, [20] * guides)
    assert peak < 1.25 * 4 * n * (genes + guides)
