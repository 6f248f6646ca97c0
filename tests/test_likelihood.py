"""The emissions against torch.distributions, and how one is chosen."""

import numpy as np
import pytest
import torch
from quick import SHORT
from torch import nn
from torch.distributions import (
    MultivariateNormal,
    NegativeBinomial,
    Normal,
    StudentT,
    kl_divergence,
)
from torch.testing import assert_close

from mechsparse import MechanismSparsity, load
from mechsparse.data import faults
from mechsparse.data.field import FIELD
from mechsparse.data.screens import Screen
from mechsparse.estimator.likelihood import are_counts
from mechsparse.model import Architecture, FirstFrame, Gaussian
from mechsparse.model.autoencoder import Autoencoder
from mechsparse.model.emission import EMISSIONS, FREEDOM
from mechsparse.report import diagnose
from mechsparse.training import Config

SENSORS = FIELD["plant"].problem(seed=100).sample(20).x
COUNTS, GUIDES, _ = Screen(3, 5, 20, 3.0, 300.0, 0.5, 0.1).sample(1000)


def emission(name):
    torch.manual_seed(0)
    law = EMISSIONS[name](nn.Linear(3, 5), 5).double()
    for parameter in law.parameters():
        parameter.data += 0.5 * torch.randn_like(parameter)
    return law, torch.randn(7, 3).double()


def quick(**options):
    options = {"config": Config(search=SHORT), "steps": 30, "progress": False} | options
    return MechanismSparsity(3, 4, random_state=0, **options)


@pytest.mark.parametrize(
    ("name", "family"), [("gaussian", Normal), ("student", lambda *at: StudentT(FREEDOM, *at))]
)
def test_continuous_noise_matches_torch(name, family):
    (law, z), x = emission(name), 3 * torch.randn(7, 5).double()
    assert_close(law.log_prob(x, z), family(law(z), (law.log_variance / 2).exp()).log_prob(x))


def test_counts_match_torch_and_have_the_stated_moments():
    (law, z), x = emission("counts"), torch.randint(40, (7, 5)).double()
    means, dispersion = law(z) / law.library * x.sum(1, keepdim=True), law.log_dispersion.exp()
    expected = NegativeBinomial(1 / dispersion, logits=(means * dispersion).log())
    assert_close(expected.variance, means + dispersion * means**2)
    assert_close(law.log_prob(x, z), expected.log_prob(x))


@pytest.mark.parametrize("correlated", [False, True])
def test_the_first_frame_matches_torch(correlated):
    torch.manual_seed(0)
    first, (whiten, factor) = FirstFrame(3), 2 * torch.eye(3) + 0.3 * torch.randn(2, 3, 3)
    first.whiten.data, first.correlated[...] = whiten.flatten(), correlated
    precision = whiten.T @ whiten if correlated else torch.eye(3)
    prior = MultivariateNormal(torch.zeros(3), precision_matrix=precision)
    q = Gaussian(torch.randn(3), factor, factor.logdet())
    assert_close(first.kl(q), kl_divergence(MultivariateNormal(q.mean, factor.T @ factor), prior))


@pytest.mark.parametrize("seed", range(5))
def test_counts_are_told_from_whole_numbers(seed):
    rng, rows = np.random.default_rng(seed), SENSORS.reshape(-1, 24)
    screen = Screen(4, 9, 30, 3.0, 10 ** rng.uniform(1.5, 3), *rng.uniform(0, 0.5, 2), seed)
    counts = screen.sample(2000).x
    assert are_counts(counts) and are_counts(faults.missing(counts, rng))
    assert not are_counts(np.log1p(counts))
    assert not are_counts(faults.whole_numbers(rows, rng))
    assert not are_counts((200 * (rows - rows.min(0))).round())  # from zero, and with no ceiling
    assert not are_counts(rng.integers(2, size=(500, 12)).astype(float))


@pytest.mark.parametrize(
    ("options", "law"),
    [({}, "counts"), ({"likelihood": "student"}, "student"), ({"config": "poster"}, "gaussian")],
)
def test_the_choice_is_kept_with_the_model(options, law, tmp_path):
    model = quick(**options).fit(COUNTS, actions=GUIDES)
    model.save(tmp_path / "run")
    again = load(tmp_path / "run")
    assert model.likelihood_ == again.likelihood_ == law
    assert again.score(COUNTS, actions=GUIDES) == model.score(COUNTS, actions=GUIDES)
    assert not any("nan" in found.measured.split() for found in diagnose(again, COUNTS, GUIDES))


def test_latents_ignore_the_library_size_and_negative_counts_are_named():
    model = quick().fit(COUNTS, actions=GUIDES)
    np.testing.assert_allclose(model.transform(3 * COUNTS), model.transform(COUNTS), atol=1e-3)
    with pytest.raises(ValueError, match="raw counts, but column 'x0' holds -"):
        model.transform(-1 - COUNTS)


def test_a_glitch_hardly_moves_the_latents():
    model, spoilt = quick(steps=100).set_params(n_latents=6).fit(SENSORS), SENSORS.copy()
    spoilt[..., 5] += 15
    assert np.median(abs(model.transform(spoilt) - model.transform(SENSORS))) < 0.1


def test_a_misfit_is_no_glitch_however_precise_the_sensors():
    law = emission("student")[0]
    law.log_variance.data.fill_(-12)
    x = torch.tensor([[0.5, 3, 0.001, -0.001, 0.002]]).double()
    assert_close(law.mend(x, torch.zeros_like(x)), x * torch.tensor([1, 0, 1, 1, 1]))


def test_a_loggers_code_for_no_reading_counts_as_missing():
    coded, empty = SENSORS.copy(), SENSORS.copy()
    coded[3, 7, 2], empty[3, 7, 2] = -9999, np.nan
    with pytest.warns(UserWarning, match="the first is -9999 in 'x2'"):
        model = quick().fit(coded)
    np.testing.assert_array_equal(model.transform(SENSORS), quick().fit(empty).transform(SENSORS))


def projecting_model():
    """Six precise sensors of two latents, each of which shows in three."""
    loadings = torch.tensor([[1.0, 1, 1, 0, 0, 0], [0, 0, 0, 1, 1, 0.3]])
    encoder, decoder = nn.Linear(6, 2, bias=False), nn.Linear(2, 6, bias=False)
    encoder.weight.data, decoder.weight.data = loadings.T.pinverse(), loadings.T
    model = Autoencoder(6, 2, Architecture(), decoder=decoder, emission="student")
    model.posterior.encoder = encoder
    return model, loadings


def test_an_extreme_on_which_the_sensors_agree_is_no_glitch():
    model, loadings = projecting_model()
    x = torch.tensor([[0.5, 9]]) @ loadings
    assert_close(model.fill(x, 4), x)


def test_filling_stays_finite_when_the_networks_amplify():
    model, _ = projecting_model()
    model.posterior.encoder.weight.data *= 20
    assert model.fill(torch.tensor([[1, torch.nan, 1, 0, 0, 0]]), 64).abs().max() < 1000
