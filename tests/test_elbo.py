"""The bound: each term against torch.distributions, and the whole against an exact likelihood."""

import pytest
import torch
from torch import nn
from torch.distributions import MultivariateNormal, Normal, kl_divergence
from torch.testing import assert_close

from mechsparse.model import MLP, Architecture, Gaussian, Posterior, SequenceVAE, log_density
from mechsparse.model.posterior import pull

D_X, D_Z = 4, 3
SHAPES = {"time": (2, 0), "actions": (1, 2), "both": (2, 2), "long": (5, 1)}  # frames, d_a
every_shape = pytest.mark.parametrize(("frames", "d_a"), SHAPES.values(), ids=SHAPES)


@pytest.fixture(autouse=True)
def seeded_in_double_precision():
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        torch.set_default_dtype(torch.float64)
        yield
        torch.set_default_dtype(torch.float32)


def as_torch(q):
    return MultivariateNormal(q.mean, q.factor.mT @ q.factor)


def gaussian(mean, covariance):
    factor = torch.linalg.cholesky(covariance).mT
    return Gaussian(mean, factor, factor.logdet())


def random_gaussian(*leading):
    factor = torch.randn(*leading, D_Z, D_Z) + 2 * torch.eye(D_Z)
    return Gaussian(torch.randn(*leading, D_Z), factor, factor.slogdet().logabsdet)


def scramble(module, size=0.1):
    """Move every parameter off its start, where identities and zeros would hide mistakes."""
    for parameter in module.parameters():
        parameter.data += size * torch.randn_like(parameter)
    return module


def small_model(frames, d_a, **changes):
    sizes = {"width": 5, "depth": 1, "mechanism_width": 4, "mechanism_depth": 1, "corrections": 1}
    model = scramble(SequenceVAE(D_X, D_Z, d_a, frames > 1, Architecture(**sizes, **changes)))
    model.basis.data = torch.tensor([[0.2, 1.5, 0.0], [0.9, 0.3, -0.4], [0.1, 0.5, 1.7]])
    model.transition.mask.freeze(torch.ones_like(model.transition.mask.logits).triu())
    return model


def batch(n, frames, d_a):
    return torch.randn(n, frames, D_X), torch.randn(n, max(frames - 1, 1), d_a)


def posterior_of(model, x):
    return model.posterior(x, model.emission, model.emission.log_noise())


def test_log_density_matches_torch():
    x, mean, log_variance = torch.randn(3, 6, 2, D_Z)
    expected = Normal(mean, (log_variance / 2).exp()).log_prob(x).sum(-1)
    assert_close(log_density(x, mean, log_variance), expected)
    shared = Normal(mean, 2.0).log_prob(x).sum(-1)
    assert_close(log_density(x, mean, torch.tensor(4.0).log()), shared)


def test_kl_matches_torch():
    q, (mean, log_variance) = random_gaussian(6, 2), torch.randn(2, 6, 2, D_Z)
    prior = MultivariateNormal(mean, log_variance.exp().diag_embed())
    assert_close(q.kl(mean, log_variance), kl_divergence(as_torch(q), prior))


def test_samples_have_the_stated_mean_and_covariance():
    factor = torch.tensor([[1.0, 0.0, 0.0], [0.8, 0.5, 0.0], [-0.6, 0.3, 0.2]])
    mean = torch.tensor([1.0, -2.0, 0.5])
    draws = Gaussian(mean.expand(100_000, -1), factor, factor.logdet()).sample()
    assert_close(draws.mean(0), mean, atol=0.03, rtol=0)
    assert_close(draws.T.cov(), factor.T @ factor, atol=0.04, rtol=0)


def test_a_transformed_gaussian_is_the_law_of_the_product():
    q, matrix = random_gaussian(5), torch.tensor([[0, 2.0, 0], [1, 0.5, 0], [0.3, -1, 1.5]])
    moved, u = q.transformed(matrix), torch.randn(5, D_Z)
    log_volume = torch.tensor(3.0).log()  # the determinant is -3
    assert_close(as_torch(moved).log_prob(u @ matrix.T), as_torch(q).log_prob(u) - log_volume)
    assert_close(moved.log_det, q.log_det + log_volume)


@pytest.mark.parametrize("full", [True, False])
def test_posterior_has_the_covariance_asked_for_and_knows_its_determinant(full):
    q, _ = posterior_of(small_model(2, 0, full_covariance=full), torch.randn(6, D_X))
    assert_close(q.log_det, q.factor.slogdet().logabsdet)
    assert (as_torch(q).covariance_matrix.triu(1).count_nonzero() > 0) == full


@pytest.mark.parametrize("corrections", [0, 1, 2, 3])
def test_each_correction_shrinks_the_error_of_a_rough_inverse(corrections):
    weights, z = torch.randn(D_X, D_Z), torch.randn(6, D_Z)
    encoder = MLP(D_X, D_Z, width=1, depth=0, activation="silu")
    encoder.out.weight.data, encoder.out.bias.data = 0.8 * weights.pinverse(), torch.zeros(D_Z)
    posterior = Posterior(encoder, corrections, True)
    q, guess = posterior(z @ weights.T, lambda u: u @ weights.T, torch.tensor(0.0))
    assert_close(guess, 0.8 * z)
    assert_close(z - q.mean, 0.2 ** (corrections + 1) * z)


@every_shape
@pytest.mark.parametrize(("antithetic", "full"), [(True, True), (False, True), (False, False)])
def test_each_term_matches_torch(frames, d_a, antithetic, full, monkeypatch):
    model = small_model(frames, d_a, antithetic=antithetic, full_covariance=full)
    x, a = batch(6, frames, d_a)
    noise = torch.randn(6, frames, D_Z)

    def spread(q, noise):
        return torch.einsum("ni,nij->nj", noise.reshape(-1, D_Z), q.factor)

    monkeypatch.setattr(Gaussian, "sample", lambda q: q.mean + spread(q, noise))
    elbo = model.elbo(x, a)

    basis, x_scale = model.basis, (model.emission.log_variance / 2).exp()
    reconstruction, initial, transition = torch.zeros(3, 6)
    past = torch.empty(6, 0)
    for t in range(frames):
        q_u, _ = posterior_of(model, x[:, t])
        q = MultivariateNormal(q_u.mean @ basis.T, basis @ q_u.factor.mT @ q_u.factor @ basis.T)
        z = q.mean + spread(q_u, noise[:, t]) @ basis.T
        draws = [z, 2 * q.mean - z] if antithetic else [z]
        for draw in draws:
            log_p = Normal(model.decode(draw), x_scale).log_prob(x[:, t]).sum(-1)
            reconstruction = reconstruction + log_p / len(draws)
        if frames > 1 and t == 0:
            initial = kl_divergence(q, MultivariateNormal(torch.zeros(D_Z), torch.eye(D_Z)))
        else:
            parents = torch.cat([past, a[:, max(t - 1, 0)]], dim=1)
            mean = model.transition.mechanisms(parents, model.transition.mask.graph[None])
            prior = MultivariateNormal(mean, model.transition.log_variance.exp().diag())
            transition = transition + kl_divergence(q, prior)
        past = z

    assert_close(elbo.reconstruction, reconstruction)
    assert_close(elbo.initial_kl, initial)
    assert_close(elbo.transition_kl, transition)
    assert_close(elbo.total, reconstruction - initial - transition)


@pytest.mark.parametrize("kept", [2, 4])
def test_padding_adds_nothing_to_the_bound(kept, monkeypatch):
    monkeypatch.setattr(Gaussian, "sample", lambda q: q.mean)
    model, (x, a) = small_model(5, 1), batch(6, 5, 1)
    padded = model.elbo(x, a, (torch.arange(5) < kept).expand(6, -1))
    assert_close(padded, model.elbo(x[:, :kept], a[:, : kept - 1]))


def test_encode_is_the_further_corrected_mean_in_the_latents_basis():
    model, x = small_model(2, 0), torch.randn(6, D_X)
    z = model.encode(x)
    model.posterior.corrections *= 2
    assert_close(z, posterior_of(model, x)[0].mean @ model.basis.T)


def test_the_correction_is_the_mahalanobis_distance_from_guess_to_mean():
    model, (x, a) = small_model(3, 1), batch(6, 3, 1)
    q, guess = posterior_of(model, x.flatten(0, 1))
    law = torch.distributions.MultivariateNormal(q.mean, q.factor.mT @ q.factor)
    distance = 2 * (law.log_prob(q.mean) - law.log_prob(guess))
    assert_close(model.elbo(x, a).correction, distance.view(6, -1).sum(1), rtol=1e-3, atol=1e-3)


def test_a_nearly_singular_spread_does_not_overflow_the_correction():
    wild = torch.eye(D_Z) + 1e30 * torch.ones(D_Z, D_Z).tril(-1)
    q = Gaussian(torch.zeros(2, D_Z), torch.stack([0.5 * torch.eye(D_Z), wild]), torch.zeros(2))
    guess = torch.ones(2, D_Z, requires_grad=True)
    pull(q, guess).sum().backward()
    assert_close(guess.grad, torch.tensor([[8.0], [2.0]]).expand(2, D_Z))


def test_the_correction_moves_only_the_encoder_and_the_bound_moves_everything():
    model, data = small_model(3, 1), batch(6, 3, 1)
    model.basis.requires_grad_()
    model.first.correlated.fill_(True)
    model.transition.mask.release()

    def moved(term):
        model.zero_grad()
        term.sum().backward()
        return {n for n, p in model.named_parameters() if p.grad is not None and p.grad.any()}

    names = {name for name, _ in model.named_parameters()}
    assert moved(model.elbo(*data).total) == names
    assert moved(model.elbo(*data).correction) == {n for n in names if ".encoder." in n}


class LinearMechanisms(nn.Module):
    def __init__(self, weights):
        super().__init__()
        self.weights = weights

    def forward(self, parents, mask):
        return (self.weights * mask * parents[:, None]).sum(-1)


def linear_gaussian(frames, d_a, memory=0.5, seen=slice(None), **changes):
    """A linear model, one sequence from it, and the exact likelihood and posterior of its
    cells that are ``seen``.
    """
    model = small_model(frames, d_a, **changes)
    past = D_Z * (frames > 1)
    weights = torch.cat([memory * torch.randn(D_Z, past), torch.randn(D_Z, d_a)], dim=1)
    model.transition.mechanisms, model.emission.decoder = (
        LinearMechanisms(weights),
        nn.Linear(D_Z, D_X, bias=False),
    )
    model.requires_grad_(False)
    weights, a = weights * model.transition.mask.graph, torch.randn(max(frames - 1, 1), d_a)

    # Stack the frames: z = lag @ z + drive + noise, and x = mix @ z + noise.
    drive, variance = (
        a @ weights[:, past:].T,
        model.transition.log_variance.exp().expand(len(a), -1),
    )
    lag = torch.zeros(D_Z, D_Z)
    if frames > 1:
        drive = torch.cat([torch.zeros(1, D_Z), drive])
        variance = torch.cat([torch.ones(1, D_Z), variance])
        lag = torch.kron(torch.ones(frames - 1).diag(-1), weights[:, :past].contiguous())
    unroll = torch.linalg.inv(torch.eye(len(lag)) - lag)
    mean, covariance = unroll @ drive.flatten(), unroll * variance.flatten() @ unroll.T
    mix = torch.block_diag(*[model.emission.decoder.weight @ model.basis.inverse()] * frames)
    x_covariance = mix @ covariance @ mix.T + model.emission.log_variance.exp() * torch.eye(
        len(mix)
    )
    x = MultivariateNormal(mix @ mean, x_covariance).sample()
    mix, x_covariance = mix[seen], x_covariance[seen][:, seen]
    evidence = MultivariateNormal(mix @ mean, x_covariance)
    gain = covariance @ mix.T @ x_covariance.inverse()
    centre = mean + gain @ (x[seen] - mix @ mean)
    exact = MultivariateNormal(centre, covariance - gain @ mix @ covariance)
    return model, x.view(frames, D_X), a, evidence.log_prob(x[seen]), exact


def estimate(model, x, a, n=8000):
    """The mean of the bound over many draws, and five standard errors."""
    totals = model.elbo(x.expand(n, -1, -1), a.expand(n, -1, -1)).total
    return totals.mean(), 5 * totals.std() / n**0.5


class Marginals(nn.Module):
    """In place of the posterior: each frame's marginal under a law of the whole sequence."""

    def __init__(self, law, basis):
        super().__init__()
        frames = len(law.mean) // D_Z
        blocks = law.covariance_matrix.view(frames, D_Z, frames, D_Z).diagonal(0, 0, 2)
        q_z = gaussian(law.mean.view(frames, D_Z), blocks.permute(2, 0, 1))
        self.q = q_z.transformed(basis.inverse())

    def forward(self, x, decoder, log_noise):
        q = Gaussian(*(part[torch.arange(len(x)) % len(part)] for part in self.q))
        return q, q.mean


@every_shape
@pytest.mark.parametrize("antithetic", [True, False])
@pytest.mark.parametrize("posterior", ["untrained", "marginals"])
def test_the_bound_is_below_the_likelihood_by_the_posteriors_kl(frames, d_a, antithetic, posterior):
    model, x, a, likelihood, exact = linear_gaussian(frames, d_a, 1.5, antithetic=antithetic)
    if posterior == "marginals":
        model.posterior = Marginals(exact, model.basis)
    q = as_torch(posterior_of(model, x)[0].transformed(model.basis))
    joint = MultivariateNormal(q.mean.flatten(), torch.block_diag(*q.covariance_matrix))
    bound, error = estimate(model, x, a)
    assert abs(bound + kl_divergence(joint, exact) - likelihood) < error
    if posterior == "untrained":
        assert bound + error < likelihood


@every_shape
def test_the_bound_is_tight_where_the_posterior_is_exact(frames, d_a):
    # With no memory, the exact posterior is a product over frames.
    model, x, a, likelihood, exact = linear_gaussian(frames, d_a, memory=0.0)
    model.posterior = Marginals(exact, model.basis)
    bound, error = estimate(model, x, a)
    assert abs(bound - likelihood) < error < 0.2


@every_shape
def test_with_missing_cells_it_bounds_the_likelihood_of_the_others(frames, d_a):
    seen = torch.arange(frames * D_X) % 3 != 1
    model, x, a, likelihood, exact = linear_gaussian(frames, d_a, memory=0.0, seen=seen)
    model.posterior, x = Marginals(exact, model.basis), x.where(seen.view_as(x), torch.nan)
    model.posterior.encoder = nn.Linear(D_X, D_Z)  # whatever it fills in must not be scored
    bound, error = estimate(model, x, a)
    assert abs(bound - likelihood) < error < 0.2
