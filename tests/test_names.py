"""Names that came in are kept and matched, and hidden cells are never read."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from mechsparse import MechanismSparsity, load
from mechsparse.inputs import Layout, as_latents
from mechsparse.model import Architecture
from mechsparse.training import Config

SIZES = Architecture(width=4, depth=1, mechanism_width=4)
CONFIG = Config(SIZES, steps=4, batch_frames=32, basis_search=False, dense_until=0)
X = np.random.default_rng(0).normal(size=(2, 12, 3))
A = np.random.default_rng(1).normal(size=(2, 11, 2))


def tiny():
    return MechanismSparsity(2, None, config=CONFIG, random_state=0, device="cpu", progress=False)


def tables(values, names, order=None):
    return [pd.DataFrame(part, columns=list(names))[list(order or names)] for part in values]


def rows(table):
    return [row for _, row in table.iterrows()]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names") / "model"
    x = tables(X[:1], "pqr") + tables(X[1:], "pqr", "rpq")
    tiny().fit(x, actions=tables(A[:1], "uv") + tables(A[1:], "uv", "vu")).save(folder)
    return load(folder)


def test_tables_of_episodes_give_the_fit_that_their_arrays_give(model):
    assert (model.feature_names_, model.action_names_) == (list("pqr"), list("uv"))
    np.testing.assert_allclose(model.transform(X), tiny().fit_transform(X, actions=A), atol=1e-5)


@settings(max_examples=6, derandomize=True, database=None, deadline=None)
@given(st.permutations("pqr"), st.permutations("uv"))
def test_every_method_matches_by_name(model, x_order, a_order):
    x, a, z = tables(X, "pqr", x_order), tables(A, "uv", a_order), model.transform(X)
    assert_array_equal(model.transform(x), z)
    assert_array_equal(model.transform([rows(part.assign(note="text")) for part in x]), z)
    assert_array_equal(model.transform(x[0].assign(note="text").iloc[3]), model.transform(X[0, 3]))
    assert model.score(x, actions=a) == model.score(X, actions=A)
    assert_array_equal(model.transitions(X, a)[0], model.transitions(x, A)[0])
    assert_array_equal(model.rollout(z[:, 0], a), model.rollout(z[:, 0], A))
    assert_array_equal(model.rollout(z[0, 0], rows(a[0])), model.rollout(z[0, 0], A[0]))


@pytest.mark.parametrize("x_named", [True, False])
@pytest.mark.parametrize("a_named", [True, False])
def test_observations_and_actions_are_named_separately(x_named, a_named):
    x, a = X[0, :11], A[0]
    given = tables([x], "pqr")[0] if x_named else x, tables([a], "uv")[0] if a_named else a
    layout = Layout.discover(*given, 100)[0]
    assert layout.features == (list("pqr") if x_named else ["x0", "x1", "x2"])
    assert layout.actions == (list("uv") if a_named else ["a0", "a1"])
    frames = layout.frames(*tables([x], "pqr", "rqp"), *tables([a], "uv", "vu"))
    assert_array_equal(frames.x, x if x_named else x[:, ::-1])
    assert_array_equal(frames.a, a if a_named else a[:, ::-1])


def test_made_up_names_are_matched_if_a_table_has_them():
    layout = Layout.discover(X, A, 100)[0]
    assert_array_equal(layout.moves(tables(A, ["a0", "a1"], ["a1", "a0"])), A)
    latents = pd.DataFrame({"run": ["a"], "z1": [1.0], "z0": [0.0]})
    assert as_latents(latents, 2, "z").tolist() == [[0, 1]]
    assert as_latents(latents.iloc[0], 2, "z").tolist() == [0, 1]


def test_what_cannot_be_matched_is_refused(model):
    with pytest.raises(ValueError, match=r"actions\[0\]: there is no column 'v'"):
        model.score(X, actions=tables(A, "uw"))
    with pytest.raises(ValueError, match="row labels in two orders"):
        tiny().fit(tables(X, "pqr")[0][:11], actions=tables(A, "uv")[0][::-1])


def hide(values, *cell):
    masked = np.ma.array(values, mask=False)
    masked[cell] = np.ma.masked
    return masked


@pytest.mark.parametrize(
    ("call", "cell"),
    [
        (lambda m: tiny().fit(X, actions=list(hide(A, 1, 4, 0))), r"actions\[1, 4, 0\]"),
        (lambda m: m.score(list(X), actions=hide(A, 1, 4, 0)), r"actions\[1\]\[4, 0\]"),
        (lambda m: m.decode(hide(A, 0, 0, 1)), r"z\[0, 0, 1\]"),
        (lambda m: m.rollout(hide(A[0, 0], 1), A[0]), r"z0\[1\]"),
        (lambda m: m.rollout(A[0, 0], [list(hide(A[0], 3, 1))]), r"actions\[0, 3, 1\]"),
    ],
)
def test_the_first_hidden_cell_is_named(model, call, cell):
    with pytest.raises(ValueError, match=f"^{cell} is masked"):
        call(model)


def test_a_mask_that_hides_nothing_is_harmless(model):
    for masked in (np.ma.array(X), np.ma.array(X, mask=False)):
        assert_array_equal(model.transform(masked), model.transform(X))
