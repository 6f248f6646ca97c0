"""Each check fires on a fit that has its fault, and the page stands alone."""

import re
from html.parser import HTMLParser
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import torch

from mechsparse import Graph, MechanismSparsity, load
from mechsparse.data import Problem, graphs
from mechsparse.data.scene import Scene
from mechsparse.report import diagnose, page, write_report
from mechsparse.training import Config

pytestmark = pytest.mark.filterwarnings("ignore:the model overfits")

SCENE = Scene(seed=100)
LINEAR = Problem(graphs.pairs(4), mechanism="linear", mixing="linear", noise=0.1, seed=100)
QUICK = Config(steps=3, basis_search=False, dense_until=0.0)
NOISE = np.random.default_rng(0).normal(size=(60, 4, 52))


def checked(problem, n_latents, edges, steps, n=10_000):
    x, a, _ = problem.sample(n)
    model = MechanismSparsity(n_latents, edges, steps=steps, random_state=100, progress=False)
    return {f.check: f for f in diagnose(model.fit(x, actions=a), x, a)}


@pytest.mark.parametrize(("speed", "status"), [(0, "ok"), (0.3, "warning")])
def test_drift_is_named(speed, status):
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, 30, 2)) + speed * np.arange(30)[:, None] * rng.normal(
        size=(300, 1, 2)
    )
    x = rng.normal(z @ rng.normal(size=(2, 6)), 0.05)
    assert diagnose(quick(2, 2).fit(x), x)[-1][:2] == ("drift", status)


def warned(findings):
    return {check for check, finding in findings.items() if finding.status == "warning"}


def quick(n_latents, edges, **options):
    options = {"config": QUICK, "random_state": 0, "progress": False} | options
    return MechanismSparsity(n_latents, edges, **options)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.html, self.tags, self.text = path.read_text("utf-8"), [], ""
        self.feed(self.html)
        self.text = " ".join(self.text.split())
        self.images = [attributes["src"] for tag, attributes in self.tags if tag == "img"]

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def table(self, name):
        body = re.search(f'<table id="{name}">(.*?)</table>', self.html, re.DOTALL)[1]
        return [re.sub("<.*?>", "", cell) for cell in re.findall("<td>(.*?)</td>", body, re.DOTALL)]


def reported(folder, model, x, actions=None, **options):
    write_report(model, x, folder / "report.html", actions, **options)
    return Page(folder / "report.html")


def test_a_healthy_fit_passes_every_check():
    findings = checked(SCENE, 4, 11, 1200)
    assert [f.status for f in findings.values()] == ["ok"] * 5 + ["skipped"]  # pairs cannot drift
    assert not any(f.advice for f in findings.values())


def test_spare_latents_are_counted():
    findings = checked(SCENE, 6, 11, 250)
    assert "set to 4" in str(findings["unused latents"])
    assert "missing latents" not in warned(findings)


def test_a_missing_latent_is_noticed():
    assert warned(checked(SCENE, 3, None, 150)) & {"missing latents", "unused latents"} == {
        "missing latents"
    }


def test_noisy_sensors_are_not_taken_for_a_missing_latent():
    noisy = Problem(graphs.pairs(4), mixing="linear", d_x=12, noise=0.1, observation_noise=0.3)
    finding = checked(noisy, 4, None, 100)["missing latents"]
    assert finding.status == "ok" and "independent noise" in finding.measured


def test_linear_dynamics_lack_variability():
    finding = checked(LINEAR, 4, 8, 100)["variability"]
    assert finding.status == "warning" and "dependence on the past" in finding.measured


def test_a_short_fit_has_not_converged():
    assert warned(checked(SCENE, 4, None, 100)) == {"convergence"}


def test_a_long_fit_of_few_rows_overfits():
    assert "overfitting" in warned(checked(SCENE, 4, None, 300, n=100))


@pytest.fixture(scope="module")
def hostile():
    """A model of a table whose names would be markup, mathematics or undrawable."""
    names = ["<script>alert(1)</script>", r"$\nonsense{$", "風速", "a & b"]
    table = pd.DataFrame(NOISE[..., :7].reshape(-1, 7), columns=[*names, "<img src=x>", "y", "w"])
    table = table.assign(t=range(len(table)), still=1.0)
    return quick(2, 5).fit(table, actions=[*names, "still"], time="t"), table, names


@pytest.mark.filterwarnings("error")
def test_names_stay_text_and_nothing_is_fetched(hostile, tmp_path):
    model, table, names = hostile
    found = reported(tmp_path, model, table, title="<b>{{ 1 + 1 }}</b>")
    assert all(name in found.text for name in [*names, "<img src=x>", "<b>{{ 1 + 1 }}</b>"])
    assert not {"script", "link", "a", "b"} & {tag for tag, _ in found.tags}
    assert len(found.images) == 2
    assert all(image.startswith("data:image/png;base64,iVBOR") for image in found.images)


def test_the_page_lists_each_latents_parents(hostile, tmp_path):
    model, table, _ = hostile
    cells = reported(tmp_path, model, table).table("parents")
    for row, cell in zip(model.graph_.adjacency, cells, strict=True):
        assert ["z0" in cell, "z1" in cell, "script" in cell, "nonsense" in cell] == [*row[:4]]


def test_the_page_says_which_latent_may_hold_which(tmp_path):
    x, a = NOISE[:, 0, :4], NOISE[:, 0, 4:6]
    model = quick(2, 3).fit(x, actions=a)
    model.graph_ = Graph(g_a=[[1, 0], [1, 1]])
    assert reported(tmp_path, model, x, a).table("mixing") == ["z1", "nothing"]


def test_a_loaded_model_gives_the_same_page_and_matplotlib_is_left_alone(hostile, tmp_path):
    model, table, _ = hostile
    model.save(tmp_path / "saved")
    before = dict(plt.rcParams["axes.prop_cycle"].by_key()), plt.get_fignums()
    pages = [reported(tmp_path, m, table).html for m in (model, load(tmp_path / "saved"))]
    assert pages[0] == pages[1]
    assert (dict(plt.rcParams["axes.prop_cycle"].by_key()), plt.get_fignums()) == before


@pytest.mark.parametrize(
    ("n_latents", "edges", "lags", "words"),
    [
        (1, 1, 1, "1 latent and 1 edge,"),
        (3, 0, 1, "The graph is empty"),
        (3, None, 1, "Variability: skipped"),
        (2, 3, 3, "reads 3 past frames"),
    ],
)
def test_every_shape_of_model_has_a_report(n_latents, edges, lags, words, tmp_path):
    x = NOISE[..., : n_latents + 2]
    a = None if n_latents == 1 else NOISE[:, 1:, :2] ** 2
    found = reported(tmp_path, quick(n_latents, edges, lags=lags).fit(x, actions=a), x, a)
    assert words in found.text and not re.search(r"\b(nan|inf)\b", found.text)


def test_fifty_latents_have_a_report(tmp_path):
    x, graph = NOISE.reshape(1, -1, 52), graphs.pairs(50)
    model = quick(50, None, steps=1).fit(x)  # a cut to a budget would be slow, so plant one
    model.model_.transition.mask.freeze(torch.tensor(graph.g_z))
    model.graph_, model.max_edges_ = graph, graph.n_edges
    found = reported(tmp_path, model, x)
    assert found.table("mixing")[48:] == ["z49", "z48"] and "of 100 for the dep" in found.text


def test_an_automatic_budget_is_shown_with_its_path(tmp_path):
    model = quick(2, "auto").fit(NOISE[..., :4])
    found = reported(tmp_path, model, NOISE[..., :4])
    assert len(found.images) == 3 and f"chose a budget of {model.max_edges_} edge" in found.text


def test_a_model_of_the_first_format_has_a_report(tmp_path):
    model = load(Path(__file__).parent / "saved" / "format1")
    x, a = NOISE[..., : model.n_features_in_], NOISE[:, 1:, : model.graph_.d_a]
    assert "Overfitting: skipped" in reported(tmp_path, model, x, a).text


def test_dollars_in_a_figure_are_drawn_as_dollars():
    assert page._label("$5 or $6", 0) == r"\$5 or \$6"
    assert page._label("two\nlines", 3) == page._label("x" * 50, 3) == "action 3"


def test_the_page_fits_a_phone(hostile, browser, tmp_path):
    model, table, _ = hostile
    write_report(model, table, tmp_path / "report.html", title="long_" * 40)
    tab = browser.new_page(viewport={"width": 360, "height": 700})
    tab.goto((tmp_path / "report.html").as_uri())
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
    assert tab.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True, True]


def test_repeats_add_their_agreement():
    x = NOISE[..., :6]
    model, other, wider = (quick(n, 2, random_state=i).fit(x) for i, n in enumerate((3, 3, 4)))
    same, differing, counts = (diagnose(model, x, None, [m])[-1] for m in (model, other, wider))
    assert same[:2] == ("agreement", "ok") and "1.000" in same.measured
    assert "1.000" not in differing.measured and "count 3, 4 latents" in str(counts)
