"""The recorded runs are whole, use the present defaults, and say what the book says."""

from dataclasses import asdict

import numpy as np
import pandas as pd
import pytest

from mechsparse.data import PROBLEMS, graphs
from mechsparse.provenance import NUMERICS
from mechsparse.studies import calibration
from mechsparse.studies import trial as synthetic
from mechsparse.studies.arms import ARMS
from mechsparse.studies.baselines import CHOSEN, GRID, read_arm
from mechsparse.studies.catalogue import MODULES, STUDIES
from mechsparse.studies.records import recorded
from mechsparse.studies.study import Trial
from mechsparse.studies.tables import LATER_STUDY, against_later_study
from mechsparse.theory import Graph

#: The records that the manual says were made under today's defaults.
PRESENT = ["table1", "table2", "ten_seeds", "graphs", "auto"]
PRESENT += ["baselines_search", "baselines", "baselines_at_home"]


def test_no_study_hides_another_or_names_an_unknown_run():
    assert len(STUDIES) == sum(len(module.STUDIES) for module in MODULES)
    for study in synthetic.STUDIES.values():
        assert all(problem in PROBLEMS and arm in ARMS for problem, arm in study.runs)
    assert [problem for problem, _ in STUDIES["graphs"].runs] == list(LATER_STUDY)


@pytest.mark.parametrize("name", ["limits", "ablations"])
def test_the_reference_runs_are_those_of_table_1(name):
    reference = {t for t in STUDIES[name].trials() if (t.problem, t.arm) == ("temporal", "default")}
    assert len(reference) == 3 and reference <= set(STUDIES["table1"].trials(data="ignored"))


def test_no_two_arms_make_the_same_fit():
    truth = graphs.poster()
    fits = {(a.config(), a.max_edges(truth), a.spare_latents, a.samples) for a in ARMS.values()}
    assert len(fits) == len(ARMS)
    budgets = [ARMS[arm].max_edges(truth) for arm in ("tight", "default", "loose", "penalty")]
    assert budgets == [24, 32, 48, 100]


@pytest.mark.parametrize(
    ("mixing", "share"),
    [([[1, 5], [0, -1]], 0), ([[1, 1], [-1, 1]], 1 / 4), ([[1, 0, 0], [0, 1, 1]], 1 / 3)],
)
def test_leakage_counts_forbidden_entries_and_surplus_latents(mixing, share):
    one_way = Graph(g_a=[[1, 0], [1, 1]])  # its mask allows (0, 1), and not (1, 0)
    assert synthetic.leakage(np.array(mixing), one_way) == pytest.approx(share)


def test_a_miss_against_the_authors_is_called_a_miss():
    runs = pd.DataFrame(LATER_STUDY).T.rename_axis("problem")
    runs.loc["triangular", "shd"] = 7.4
    runs.loc["pairs_time", ["shd", "r_con", "r"]] = 1.3, 0.9914, 0.9916
    checks = against_later_study(runs.reset_index()).set_index(["problem", "score"])
    assert list(checks.index[~checks.matched]) == [("pairs_time", "shd"), ("pairs_time", "r_con")]


@pytest.mark.parametrize("name", STUDIES)
def test_every_run_is_recorded_once(name):
    runs = recorded(name)
    planned = [(trial.problem, trial.arm, trial.seed) for trial in STUDIES[name].trials()]
    assert list(zip(runs.problem, runs.arm, runs.seed, strict=True)) == planned


@pytest.mark.parametrize("name", PRESENT)
def test_recorded_runs_have_the_present_numerics(name):
    assert (recorded(name).numerics == NUMERICS).all(), "run make results"


@pytest.mark.parametrize("name", ["table1", "table2", "ten_seeds", "graphs"])
def test_recorded_runs_have_the_present_configuration(name):
    for arm, rows in recorded(name).groupby("arm"):
        present = pd.json_normalize({"config": asdict(ARMS[arm].config())}).dropna(axis=1)
        stored = rows.filter(like="config.").dropna(axis=1).drop_duplicates()
        assert stored.to_dict("records") == present.to_dict("records"), "run make results"


def test_a_recorded_run_can_be_trained_again():
    """Other processors round differently, so it is another run on the same problem."""
    (row,) = recorded("table1").query("arm == 'default' and seed == 0").itertuples()
    live = Trial(row.problem, row.arm, row.seed).run()
    assert live["shd"] == row.shd
    assert [live["r_con"], live["r"]] == pytest.approx([row.r_con, row.r], abs=0.004)
    assert live["elbo"] == pytest.approx(row.elbo, abs=2)


@pytest.mark.parametrize(
    ("study", "arm", "shd", "r_con"),
    [
        ("table1", "default", 1, 0.995),
        ("table2", "default", 0.4, 0.993),
        ("table1", "poster", 5.6, 0.98),
        ("table2", "poster", 1.6, 0.98),
    ],
)
def test_the_posters_tables_are_matched(study, arm, shd, r_con):
    runs = recorded(study)
    sparse, control = runs[runs.arm == arm], runs[runs.arm == "no_sparsity"]
    assert sparse.shd.mean() <= shd and sparse.r_con.mean() >= r_con and sparse.r.mean() >= 0.995
    assert (sparse.edges <= sparse.max_edges).all()
    assert control.r.mean() >= 0.98 and control.r_con.mean() < 0.9


def test_the_default_finds_the_exact_graph_on_nine_seeds_in_ten():
    for _, runs in recorded("ten_seeds").groupby("problem"):
        assert (runs.shd == 0).sum() >= 9 and min(runs.r_con.mean(), runs.r.mean()) >= 0.995


def test_the_default_serves_problems_of_other_shapes():
    means = recorded("shapes").groupby("problem")[["shd", "r_con"]].mean()
    assert (means.shd <= 1).all() and (means.r_con >= 0.98).all()


def test_the_triangle_is_completely_disentangled():
    runs = recorded("graphs").query("problem == 'triangular'")
    assert runs.shd.mean() <= 3 and runs.mcc.mean() >= 0.95


def test_the_automatic_budget_lands_near_the_truth():
    runs = recorded("auto")
    real, empty = runs[runs.true_edges > 0], runs[runs.true_edges == 0]
    assert (((real.edges - real.true_edges).abs() <= 2) & (real.r_con >= 0.98)).mean() >= 0.8
    assert len(empty) and empty.edges.max() <= 2


@pytest.mark.parametrize("fault", ["glitches", "missing", "uneven", "noise_columns", "duplicate"])
def test_a_faulty_sensor_costs_almost_nothing(fault):
    means = recorded("field").groupby("problem")[["shd", "r_con"]].mean()
    assert means.shd[f"plant_{fault}"] <= 1
    assert means.r_con[f"plant_{fault}"] >= means.r_con["plant"] - 0.01


@pytest.mark.parametrize("left_out", [set(), calibration.TUNED], ids=["all", "held_out"])
def test_latents_called_separated_are_true_factors_and_most_of_those_are_called_so(left_out):
    runs = pd.concat(map(recorded, ["graphs", "limits", "field", "field_further"]))
    runs = runs[runs.separation.notna() & ~runs.problem.isin(left_out)]
    found = calibration.shares(runs)
    assert found["called"] >= 50 and found["precision"] >= 0.9 and found["recall"] >= 0.7


def test_only_the_screens_are_taken_for_counts():
    runs = pd.concat([recorded("field"), recorded("field_further")])
    assert (runs.problem.str.startswith("screen") == (runs.likelihood == "counts")).all()


def test_each_baseline_keeps_the_best_value_of_its_search():
    for (problem, method), tried in recorded("baselines_search").groupby(["problem", "method"]):
        _, setting = read_arm(tried.arm[tried.r_con.idxmax()])
        assert CHOSEN[problem][method] == setting[GRID[method][0]], (problem, method)
