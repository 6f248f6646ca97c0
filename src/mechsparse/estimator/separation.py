"""Whether the data single a latent out: what the fit would lose if another were added to it.

Replace ``z_i`` by ``z_i + s z_j``, with both standardised. The decoder can undo that for free, but
the prior cannot. The new latent needs the parents of ``z_j``, the children of ``z_i`` need ``z_j``
to take it out again, and the two are no longer independent. For small ``s``, a transition loses
``stiffness[i, j] * s**2 / 2`` nats. This is the theorem's consistency mask with sizes in place of
zeros and ones: an edge that is faint, or that never varies, holds nothing in place.
"""

from typing import NamedTuple

from jaxtyping import Float
from torch import Tensor

#: A latent with this much of another in it still correlates with its own factor at 0.9.
MOST_LEEWAY = 0.48
PRICE, EVIDENCE = 0.06, 175.0  # a clear loss, in nats: on each transition, plus on all together
BENT = 0.1  # the share of a constant Jacobian that bent latents can pass off as variation
MOST_DEPENDENCE = 0.1  # the sum of a latent's squared correlations, where they should be 0


class Fit(NamedTuple):
    """A trained transition, for latents of variance 1.

    Attributes
    ----------
    graph, noise
        Its edges, and the variance of each latent's errors, with the tolerance of the budget path.
    effects, jacobians
        The variance that each edge from an action explains, and the derivatives in past latents.
    independent
        The covariance that the model takes to be diagonal: the first frame's, or else the errors'.
    """

    graph: Float[Tensor, "d_z past+d_a"]
    noise: Float[Tensor, " d_z"]
    effects: Float[Tensor, "d_z d_a"]
    jacobians: Float[Tensor, "n lags d_z past"]
    independent: Float[Tensor, "d_z d_z"]


def leeway(fit: Fit, missed: Float[Tensor, " d_z"], transitions: int) -> Float[Tensor, "d_z d_z"]:
    """The ``s`` at which the loss is clear, and exceeds the nats that the graph has ``missed``.

    Some basis makes any linear dynamics sparse. So the constant part of the Jacobians is evidence
    only if the latents are independent as well. A latent with no edge has no evidence at all.
    """
    spread, past = fit.independent.diagonal().sqrt(), fit.jacobians.shape[-1]
    dependence = (fit.independent / spread / spread[:, None]).square().sum(1) - 1
    held = stiffness(fit)
    if dependence.max() > MOST_DEPENDENCE:
        varying = stiffness(fit._replace(jacobians=fit.jacobians - fit.jacobians.mean(0)))
        held = varying - BENT * (held - varying)
    clear = PRICE + EVIDENCE / transitions + missed[:, None]
    shears = (2 * clear / held.maximum(2 * clear)).sqrt().fill_diagonal_(0)
    edges = fit.graph.sum(1) + (fit.graph[:, :past].sum(0) if past else 0)
    return shears.where(edges[:, None] > 0, 1)


def stiffness(fit: Fit) -> Float[Tensor, "d_z d_z"]:
    """The curvature of the loss in ``s``, when ``z_j`` may change too, as in a turn of the pair."""
    absent, past = (1 - fit.graph) / fit.noise[:, None], fit.jacobians.shape[-1]
    edges = absent[:, past:] @ fit.effects.T
    if past:
        energy = fit.jacobians.square().mean(0).sum(0).fill_diagonal_(0)
        edges += absent[:, :past] @ energy.T + energy.T @ absent[:, :past]
        loops = fit.jacobians.diagonal(dim1=-2, dim2=-1)  # alike, two self-loops cancel
        edges += absent[:, :past] * (loops[..., None] - loops[..., None, :]).square().mean(0).sum(0)
    # With z_j + t z_i in place of z_j, the loss is a quadratic form in (s, t). Take the best t.
    variances = fit.independent.diagonal()
    alone = edges + variances / variances[:, None]
    return alone - 1 / alone.T
