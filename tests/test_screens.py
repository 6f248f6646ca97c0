"""Perturbation screens: sparse counts, a control, and AnnData."""

import sys
import tracemalloc
import warnings
from pathlib import Path

import anndata
import numpy as np
import pandas as pd
import pytest
from quick import SHORT
from scipy import sparse

from mechsparse import MechanismSparsity, files, load
from mechsparse.commands import main
from mechsparse.estimator.checkpoint import Checkpoint
from mechsparse.inputs import Layout
from mechsparse.report import diagnose, write_report
from mechsparse.training import PRESETS, Config

pytestmark = pytest.mark.filterwarnings("ignore:the model overfits", "ignore:::anndata")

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


CONTROL = {"guide": "none"}
FIT = "--latents 2 --steps 12 --max-edges none --out run"


@pytest.fixture
def here(tmp_path, monkeypatch):
    """An empty working folder, in which the command fits briefly and draws no report."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(PRESETS, "default", Config(search=SHORT))
    monkeypatch.setattr("mechsparse.report.write_report", lambda *args, **options: [])
    TABLE.assign(dose=np.arange(90) % 2 * 5).to_csv("screen.csv", index=False)


def test_a_control_keeps_its_name_and_never_gets_an_edge(tmp_path):
    model = tiny(None).fit(TABLE, actions=["guide"], control=CONTROL)
    model.save(tmp_path / "model")
    for fitted in (model, load(tmp_path / "model")):
        assert fitted.action_names_ == ["guide=ko1", "guide=ko2", "guide=none"]
        assert fitted.graph_.g_a.tolist() == [[1, 1, 0]] * 2
        assert fitted.layout_.frames(TABLE[:3]).a.tolist() == [[1, 0, 0], [0, 0, 0], [0, 1, 0]]
        assert fitted.score(TABLE) == model.score(COUNTS, actions=ONE_HOT * [1, 1, 0])
    write_report(model, TABLE, tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert page.count("guide=none") == 1  # among the actions, and not among the parents


def test_a_control_rolls_out_as_no_action():
    model = tiny(None).fit(TABLE.assign(t=range(90)), actions="guide", time="t", control=CONTROL)
    z0, plan = np.ones(2), pd.DataFrame({"guide": ["none", "ko2"]})
    np.testing.assert_array_equal(
        model.rollout(z0, plan), model.rollout(z0, [[0, 0, 0], [0, 1, 0]])
    )


def test_a_checkpoint_belongs_to_its_control(tmp_path):
    model = tiny(checkpoint=Checkpoint(tmp_path, keep=True))
    first = model.fit_transform(TABLE, actions="guide", control=CONTROL)
    np.testing.assert_array_equal(
        model.fit_transform(TABLE, actions="guide", control=CONTROL), first
    )
    with pytest.raises(ValueError, match="differs in data"):
        model.fit(TABLE, actions="guide", control={"guide": "ko1"})


@pytest.mark.parametrize("value", [0, 0.0, "0"])
def test_a_control_makes_numbers_categories(value):
    table = TABLE.assign(guide=np.tile([2.5, 0, 10], 30))
    layout, frames = read(table, ["guide"], control={"guide": value})
    assert layout.action_names == ["guide=0", "guide=2.5", "guide=10"]
    assert frames.a[:3].tolist() == [[0, 1, 0], [0, 0, 0], [0, 0, 1]]


def test_a_sparse_matrix_takes_a_table_of_guides():
    actions = TABLE[["guide"]].assign(on=COUNTS[:, 0] > 0)
    layout, frames = read(sparse.csr_array(COUNTS), actions, control=CONTROL)
    assert layout.action_names == ["guide=ko1", "guide=ko2", "guide=none", "on"]
    np.testing.assert_array_equal(frames.a, np.c_[ONE_HOT * [1, 1, 0], actions.on])
    np.testing.assert_array_equal(layout.frames(COUNTS, actions).a, frames.a)


@pytest.mark.parametrize(
    "x, actions, control, cause",
    [
        (TABLE, "guide", {"g0": 0}, "no action column 'g0' among 'guide'"),
        (TABLE, "guide", {"guide": "NT"}, "no guide category 'NT' among 'ko1', 'ko2', 'none'"),
        (TABLE, "guide", "none", "control must be like"),
        (COUNTS, ONE_HOT, CONTROL, "control= needs actions as column names"),
    ],
)
def test_control_refusals(x, actions, control, cause):
    with pytest.raises(ValueError, match=cause):
        read(x, actions, control=control)


@pytest.mark.parametrize(
    "options, idle",
    [
        ("--actions guide,dose --control none", {"guide=none"}),
        ("--actions guide,DOSE --control DOSE=0 --control guide=none", {"guide=none", "dose=0"}),
    ],
)
def test_the_command_takes_controls(here, capsys, options, idle):
    assert main(f"fit screen.csv {FIT} {options}".split()) == 0
    edges = pd.read_csv("run/graph.csv").groupby("parent").edge.sum()
    assert set(edges.index[edges == 0]) == idle
    assert "constant" not in capsys.readouterr().out


@pytest.mark.parametrize(
    "options, cause",
    [
        (
            "--categorical guide,dose --control none",
            "COL=none, where COL is one of ['guide', 'dose']",
        ),
        ("--actions guide --control gide=none", "no action column 'gide' among 'guide'"),
        ("--actions guide --control NT", "no guide category 'NT' among 'ko1', 'ko2', 'none'"),
        ("--actions guide --control none --control guide=ko1", "twice for one column"),
    ],
)
def test_the_command_refuses_controls(here, capsys, options, cause):
    assert main(f"fit screen.csv {FIT} {options}".split()) == 2
    assert cause in capsys.readouterr().err


CELLS = [f"cell{i}" for i in range(90)]


def screen(x, genes=GENES, **parts):
    """Write ``screen.h5ad``, and return what is in it."""
    with warnings.catch_warnings(action="ignore"):
        obs = pd.DataFrame({"guide": GUIDES, "depth": COUNTS.sum(1), "t": range(90)}, CELLS)
        anndata.AnnData(x, obs, pd.DataFrame(index=genes), **parts).write_h5ad("screen.h5ad")
        return anndata.read_h5ad("screen.h5ad")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, sparse.csc_array])
def test_anndata_is_read_like_its_table(here, form):
    cells = screen(form(COUNTS.astype(np.float32)))
    wanted, frames = read(TABLE, ["guide"], control=CONTROL)
    for given in (cells, cells[:, GENES], anndata.read_h5ad("screen.h5ad", backed="r")):
        layout, found = read(given, ["guide"], control=CONTROL)
        assert layout == wanted
        np.testing.assert_array_equal(found.x, frames.x, strict=True)
        np.testing.assert_array_equal(layout.frames(given).a, frames.a)
    np.testing.assert_array_equal(wanted.observations(cells[:5, ::-1]), COUNTS[:5])


def test_h5ad_fits_and_encodes(here, capsys):
    scaled = np.log1p(COUNTS)
    cells = screen(scaled, layers={"counts": sparse.csr_matrix(COUNTS)}, raw={"X": scaled})
    assert main(f"fit screen.h5ad {FIT} --actions guide --control none --time t".split()) == 0
    printed = capsys.readouterr().out
    assert "read the matrix 'counts'; --layer can name another: X" in printed
    assert ".raw was not read" in printed
    model, latents = load("run"), pd.read_csv("run/latents.csv")
    assert (model.feature_names_, model.graph_.g_a.tolist()) == (GENES, [[1, 1, 0]] * 2)
    assert (list(latents), list(latents.obs_names)) == (["obs_names", "t", "z0", "z1"], CELLS)
    for x in (COUNTS, cells):
        np.testing.assert_allclose(latents[["z0", "z1"]], model.transform(x), atol=1e-5)

    screen(
        np.c_[COUNTS[:, ::-1], scaled[:, 0]],
        [*GENES[::-1], "other"],
        layers={"counts": np.ones((90, 7))},
    )
    assert main("encode run screen.h5ad --layer X --out z.csv".split()) == 0
    assert "read the matrix 'X'" in capsys.readouterr().out
    pd.testing.assert_frame_equal(pd.read_csv("z.csv"), latents)


def test_repeated_genes_are_numbered(here):
    screen(sparse.csr_matrix(COUNTS), ["a", "b", "a", "c", "a", "d"])
    table = files.read_h5ad(Path("screen.h5ad"), files.Roles(ignore=["d", "depth"]), [])
    assert list(table.frame) == ["a", "b", "a-1", "c", "a-2"]
    np.testing.assert_array_equal(table.frame, COUNTS[:, :5])
    assert "2 in all" in table.notes[1]


def test_h5ad_refusals(here, capsys, monkeypatch):
    def refusal(options="--actions guide"):
        assert main(f"fit screen.h5ad {FIT} {options}".split()) == 2
        (line,) = capsys.readouterr().err.splitlines()
        return line

    screen(None)
    assert "there is no matrix 'X' at all" in refusal()
    screen(None, layers={"spliced": COUNTS})
    assert "there is no matrix 'X' among 'spliced'" in refusal()
    screen(COUNTS)
    assert "no column 'gide' among 'guide', 'depth', 't', 'g0'" in refusal("--actions gide")
    Path("screen.h5ad").write_bytes(Path("screen.h5ad").read_bytes()[:-2000])
    assert "it is damaged, or is not a .h5ad file" in refusal()
    monkeypatch.setitem(sys.modules, "anndata", None)
    assert 'pip install ".[h5ad]"' in refusal()


def test_the_command_chooses_latents_and_likelihood(here, capsys):
    assert main("fit screen.csv --actions guide --ignore dose --steps 12 --out run".split()) == 0
    model, printed = load("run"), capsys.readouterr().out
    assert f"Latents: {model.n_latents_} (chosen from the data)." in printed
    assert "Likelihood: counts (chosen from the data)." in printed
    assert pd.read_csv("run/latents.csv").shape == (90, model.n_latents_)


def test_the_command_takes_latents_and_likelihood(here, capsys):
    assert main(f"fit screen.csv {FIT} --actions guide --likelihood student".split()) == 0
    assert "Latents: 2 (as given).\nLikelihood: student (as given)." in capsys.readouterr().out
    assert load("run").likelihood_ == "student"


@pytest.mark.parametrize(
    "option, cause",
    [
        ("--latents 0", "expected a positive integer or auto, got '0'"),
        ("--latents some", "expected a positive integer or auto, got 'some'"),
        ("--likelihood poisson", "invalid choice: 'poisson'"),
    ],
)
def test_the_command_refuses_other_latents_and_likelihoods(capsys, option, cause):
    assert main(f"fit screen.csv --out run {option}".split()) == 2
    assert cause in capsys.readouterr().err
