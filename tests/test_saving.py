"""Saved models: they come back whole, and damage is named."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from quick import SHORT
from torch import nn

from mechsparse import Graph, MechanismSparsity, atomic, load
from mechsparse.data import Problem
from mechsparse.model import Architecture
from mechsparse.training import Config

FIXTURES = Path(__file__).parent / "saved"
SIZES = Architecture(width=4, depth=1, mechanism_width=4, dense_width=4)
CONFIG = Config(SIZES, steps=10, batch_frames=32, basis_search=False, dense_until=0, search=SHORT)


def fitted(graph, **options):
    x, a, _ = Problem(graph).sample(50)
    model = MechanismSparsity(np.int64(2), 2, config=CONFIG, device="cpu", progress=False)
    return model.set_params(**options).fit(x, actions=a), x, a


@pytest.fixture
def saved(tmp_path):
    model = fitted(Graph(np.eye(2)))[0]
    model.save(tmp_path / "run")
    return model, tmp_path / "run"


@pytest.mark.parametrize(
    "graph", [Graph(np.eye(2)), Graph(g_a=np.eye(2)), Graph(np.eye(2), np.eye(2))], ids=str
)
def test_a_loaded_model_is_the_saved_one(graph, tmp_path):
    model, x, a = fitted(graph)
    model.save(tmp_path / "deep" / "run")
    again = load(tmp_path / "deep" / "run")
    assert_array_equal(again.transform(x), model.transform(x))
    assert again.score(x, actions=a) == model.score(x, actions=a)
    assert again.get_params() == model.get_params() and again.config_ == model.config_
    assert again.graph_ == model.graph_ and again.history_.equals(model.history_)
    assert_array_equal(again.edge_history_, model.edge_history_)
    assert again.edges_.equals(model.edges_) and again.loadings_.equals(model.loadings_)
    assert again.leeway_.equals(model.leeway_)


def test_a_model_of_a_table_comes_back_with_its_names_and_its_budget(tmp_path):
    table = pd.read_csv(FIXTURES / "format2.csv")
    model = MechanismSparsity(2, lags=2, config=CONFIG, random_state=0, progress=False)
    model.fit(table, actions=["push", "tool"], episode="run", time="t").save(tmp_path / "run")
    (tmp_path / "run" / "latents.csv").write_text("other files may lie beside a model")
    again = load(tmp_path / "run")
    assert again.score(table) == model.score(table) and again.get_params() == model.get_params()
    assert again.budget_path_.equals(model.budget_path_) and not again.budget_path_.empty
    for name in (
        "feature_names",
        "action_names",
        "key_names",
        "max_edges",
        "n_transitions",
        "device",
    ):
        assert getattr(again, f"{name}_") == getattr(model, f"{name}_")
    assert again.overfitting_ == model.overfitting_


def test_own_networks_are_asked_for_and_filled(tmp_path):
    def networks(width=5):
        encoder = nn.Sequential(nn.Linear(4, width), nn.BatchNorm1d(width), nn.Linear(width, 2))
        return {"encoder": encoder, "decoder": nn.Linear(2, 4)}

    model, x, _ = fitted(Graph(np.eye(2)), **networks())
    model.save(tmp_path / "run")
    again = load(tmp_path / "run", **networks())
    assert_array_equal(again.decode(again.transform(x)), model.decode(model.transform(x)))
    with pytest.raises(ValueError, match="with encoder= and decoder="):
        load(tmp_path / "run")
    with pytest.raises(ValueError, match="does not match the given modules"):
        load(tmp_path / "run", **networks(width=6))


def test_a_file_or_folder_appears_whole_or_not_at_all(tmp_path):
    path = tmp_path / "result" / "table.csv"
    atomic.write(path, b"old")
    atomic.write(path, b"new")
    with pytest.raises(KeyboardInterrupt), atomic.folder(path.parent) as scratch:
        (scratch / "table.csv").write_bytes(b"half")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"new" and sorted(tmp_path.rglob("*")) == [path.parent, path]


def test_nothing_is_overwritten_unasked_and_other_files_never(saved):
    model, folder = saved
    with pytest.raises(FileExistsError, match="overwrite=True"):
        model.save(folder)
    model.set_params(steps=3).save(folder, overwrite=True)
    assert load(folder).steps == 3
    (folder / "notes.txt").write_text("mine")
    with pytest.raises(FileExistsError, match="something other"):
        model.save(folder, overwrite=True)
    assert (folder / "notes.txt").read_text() == "mine"
    assert list(folder.parent.iterdir()) == [folder]


def test_a_failed_write_keeps_the_old_model(saved, monkeypatch):
    model, folder = saved
    rename = Path.rename

    def fail(path, target):
        if path.name == "new":
            raise OSError("disk full")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", fail)
    with pytest.raises(OSError, match="disk full"):
        model.set_params(steps=3).save(folder, overwrite=True)
    assert load(folder).steps is None


@pytest.mark.parametrize("name", ["model.json", "model.safetensors"])
def test_a_truncated_or_missing_file_is_named(saved, name):
    path = saved[1] / name
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(ValueError, match=f"{name} is .*damaged"):
        load(path.parent)
    path.unlink()
    with pytest.raises(FileNotFoundError, match=name):
        load(path.parent)


def test_missing_facts_are_named(saved):
    path = saved[1] / "model.json"
    path.write_text(path.read_text().replace('"layout"', '"other"'))
    with pytest.raises(ValueError, match="model.json is damaged"):
        load(path.parent)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('"abs"', '"silu"'),
        ('"x0",\n   "x1"', '"x1",\n   "x0"'),
        ('"corrections": 2', '"corrections": 0'),
        ('"format": 5', '"format": 2'),
        ('"facts_sha256"', '"other"'),
    ],
)
def test_edited_facts_are_refused(saved, old, new):
    path = saved[1] / "model.json"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(ValueError, match="model.json is damaged, or was edited"):
        load(path.parent)


def test_other_line_ends_and_indents_are_no_damage(saved):
    path = saved[1] / "model.json"
    text = json.dumps(json.loads(path.read_text()), indent=4, sort_keys=True)
    path.write_text(text, newline="\r\n")
    assert load(path.parent).config_ == saved[0].config_


def test_a_model_fitted_on_a_torch_device_can_be_saved(tmp_path):
    fitted(Graph(np.eye(2)), device=torch.device("cpu"))[0].save(tmp_path / "run")
    assert load(tmp_path / "run").device == "cpu"


def test_a_failed_write_names_its_file(tmp_path):
    with pytest.raises(OSError, match=f"'{tmp_path}'"):
        atomic.write(tmp_path, b"a folder is in the way")


def test_a_newer_format_asks_for_an_upgrade(saved):
    path = saved[1] / "model.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 99}))
    with pytest.raises(ValueError, match="format 99.*upgrade"):
        load(path.parent)


def test_format_1_still_opens(tmp_path):
    """Never regenerate this fixture: it stands for what users have saved."""
    model, expected = load(FIXTURES / "format1"), np.load(FIXTURES / "format1.npz")
    assert_allclose(model.transform(expected["x"]), expected["z"], atol=1e-4)
    assert_array_equal(model.graph_.adjacency, expected["adjacency"])
    assert len(model.history_) == 10
    assert model.max_edges == model.max_edges_ == 2 and model.lags == 1
    assert model.feature_names_[:2] == ["x0", "x1"] and model.budget_path_.empty
    model.save(tmp_path / "newer")
    assert_array_equal(
        load(tmp_path / "newer").transform(expected["x"]), model.transform(expected["x"])
    )


@pytest.mark.parametrize("name", ["format2", "format3", "format4", "format5"])
def test_later_formats_still_open(name):
    """Never regenerate these fixtures either."""
    model, expected = load(FIXTURES / name), np.load(FIXTURES / f"{name}.npz")
    table = pd.read_csv(FIXTURES / "format2.csv")
    z = model.transform(table[table.columns[::-1]])
    assert_allclose(z, expected["z"], atol=1e-4)
    assert_allclose(model.decode(z), expected["decoded"], atol=1e-3)
    assert_allclose(model.rollout(z[:2], table[:5]), expected["rollout"], atol=1e-3)
    assert_array_equal(model.graph_.adjacency, expected["adjacency"])
    assert model.feature_names_ == ["left", "right", "fixed", "größe"]
    assert model.action_names_ == ["push", "tool=hammer", "tool=none", "tool=saw"]
    assert model.key_names_ == ["run", "t"] and model.lags == 2
    assert model.edges_.edge.sum() == model.graph_.n_edges
    if name < "format5":
        assert model.separated_ is model.loadings_ is None and model.edges_.strength.isna().all()
    else:
        assert_array_equal(model.separated_, expected["separated"])
        assert_allclose(model.loadings_, expected["loadings"])
        assert_allclose(model.edges_.strength, expected["strength"])


def test_a_model_from_a_gpu_is_refitted_where_it_was_opened(saved):
    model, folder = saved
    model.set_params(device="cuda:7").save(folder, overwrite=True)
    assert load(folder).fit(Problem(Graph(np.eye(2))).sample(50).x).device_ == "cpu"
