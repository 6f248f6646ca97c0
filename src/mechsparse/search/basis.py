"""The basis search: the theorem's proof, run as an algorithm.

A model with a dense transition finds the latents up to a linear map. Among all linear maps, the
theorem says, those that make the transition sparsest are consistent with the truth.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor, nn

from mechsparse.progress import counted
from mechsparse.search.sparsity import count_directions, count_edges, dependence, edge_energy
from mechsparse.training import Optimiser, Search


def sparsest_basis(
    jacobians: Float[Tensor, "n d_z past"],
    effects: Float[Tensor, "n d_z d_a"],
    covariance: Float[Tensor, "d_z d_z"],
    noise: Float[Tensor, "d_z d_z"] | None = None,
    categories: Sequence[slice] = (),
    search: Search = Search(),
    moves: Float[Tensor, "d_z d_z"] | None = None,
) -> Float[Tensor, "d_z d_z"]:
    """Find the basis with the fewest edges, scaled so that each latent has variance 1.

    Among equally sparse bases, the search prefers independence where the model assumes it. One
    search trusts the transition's ``noise`` (by default, the ``covariance`` again). Over time, a
    second trusts the first frame's ``covariance``, and the sparser result wins. One that leaves
    the first frame correlated must win by several edges.

    With a short time step, every edge is faint. So given the covariance of the latents' ``moves``
    from one frame to the next, an edge is weighed against how far its child moves.
    """
    root, temporal = torch.linalg.cholesky(covariance), jacobians.numel() > 0
    whiten, white = root.inverse(), torch.eye(len(root), device=root.device)
    noise = white if noise is None else whiten @ noise @ whiten.T
    jacobians = _sketch(whiten @ jacobians @ root if temporal else jacobians, search.sketch)
    effects = _sketch(whiten @ effects, search.sketch)

    pace = white if moves is None else _pace(whiten @ moves @ whiten.T)
    relative = pace.inverse() @ jacobians

    def edges(basis: Tensor, floor: float) -> Tensor:
        energy = edge_energy(basis, jacobians, effects, categories)
        if temporal:
            energy = energy / (F.normalize(basis, dim=-1) @ pace).square().sum(-1, keepdim=True)
        else:  # nothing else stops a row from dodging all actions
            energy = energy / (energy.sum(-1, keepdim=True) + 1e-6)
        return count_edges(energy, floor, search.ceiling)

    def count(basis: Tensor, floor: float, by_rank: float = 2 / 3) -> Tensor:
        ranks = count_directions(basis, relative, floor, search.ceiling)
        return torch.lerp(edges(basis, floor), ranks, by_rank)

    if not temporal:
        return _minimise(edges, noise, root, search) @ whiten

    # Jacobians are rougher than effects, and each of two searches gets half the restarts.
    search = replace(search, last_floor=3 * search.last_floor, restarts=-(-search.restarts // 2))
    best = _minimise(partial(count, by_rank=1 / 3), noise, root, search)
    if search.rival:
        rival = _minimise(partial(count, by_rank=5 / 6), white, root, search)
        lead = count(rival, search.last_floor) - count(best, search.last_floor)
        correlated = dependence(best, white) / len(best) > search.dependence
        if lead < search.lead * correlated * math.log(search.ceiling):
            best = rival
    return best @ whiten


@torch.enable_grad()
def _minimise(
    count: Callable[[Tensor, float], Tensor],
    independent: Float[Tensor, "d_z d_z"],
    guess: Float[Tensor, "d_z d_z"],
    search: Search,
) -> Float[Tensor, "d_z d_z"]:
    """Minimise a count, as its floor falls, while the covariance ``independent`` stays so.

    The guess and some random bases run side by side. Return the best, with rows of length 1.
    """
    root, steps = torch.linalg.cholesky(independent), search.steps
    rows = torch.linalg.qr(torch.randn(search.restarts, *root.shape, device=root.device)).Q
    rows[0], whiten = F.normalize(guess @ root, dim=-1), root.inverse()
    rows = nn.Parameter(rows.contiguous())
    adam = Optimiser([rows], search.rate, "adam")

    for step in counted(range(steps), "search"):
        fallen = min(1, step / (0.75 * steps))
        floor = search.first_floor * (search.last_floor / search.first_floor) ** fallen
        basis = F.normalize(rows, dim=-1) @ whiten
        losses = count(basis, floor) + search.independence * dependence(basis, independent)
        rows.grad = None
        losses.sum().backward()
        adam.step(1 - step / steps)
    return F.normalize(basis[losses.argmin()].detach(), dim=-1)


def _pace(moves: Float[Tensor, "d_z d_z"]) -> Float[Tensor, "d_z d_z"]:
    """Scale each direction by twice its typical move, in standard deviations, but by 1 at most."""
    variances, directions = torch.linalg.eigh(moves)
    return directions * (4 * variances).clamp(max=1).sqrt() @ directions.T


def _sketch(samples: Tensor, size: int) -> Tensor:
    """Random sums of the samples, which are fewer and have the same zeros."""
    sums = torch.randn(size, len(samples), device=samples.device) / len(samples) ** 0.5
    return torch.tensordot(sums, samples, 1)
