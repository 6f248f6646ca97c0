"""The basis search: the theorem's proof, run as an algorithm.

A model with a dense transition finds the latents up to a linear map. Among all linear maps, the
theorem says, those that make the transition sparsest are consistent with the truth.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from jaxtyping import Float
from torch import Tensor

from mechsparse.search.sparsity import count_directions, count_edges, dependence, edge_energy
from mechsparse.training import Search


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
    second trusts the first frame's ``covariance``, and the sparser result wins.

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

    def count(basis: Tensor, floor: float) -> Tensor:
        energy = edge_energy(basis, jacobians, effects, categories)
        if not temporal:  # nothing else stops a row from dodging all actions
            energy = energy / (energy.sum(-1, keepdim=True) + 1e-6)
            return count_edges(energy, floor, search.ceiling)
        energy = energy / (F.normalize(basis, dim=-1) @ pace).square().sum(-1, keepdim=True)
        edges = count_edges(energy, floor, search.ceiling)
        return edges + count_directions(basis, relative, floor, search.ceiling) / 2

    if temporal:  # Jacobians are rougher than effects, and each of two searches gets half the work
        restarts = max(search.restarts // 2, 1)
        search = replace(search, last_floor=3 * search.last_floor, restarts=restarts)
    trusted = [noise, white] if temporal and search.rival else [noise]
    found = torch.stack([_minimise(count, independent, root, search) for independent in trusted])
    return found[count(found, search.last_floor).argmin()] @ whiten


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
    rows = rows.clone().requires_grad_()
    adam = torch.optim.Adam([rows])
    for step in range(steps):
        adam.param_groups[0]["lr"] = search.rate * (1 - step / steps)
        fallen = min(1, step / (0.75 * steps))
        floor = search.first_floor * (search.last_floor / search.first_floor) ** fallen
        basis = F.normalize(rows, dim=-1) @ whiten
        loss = count(basis, floor) + search.independence * dependence(basis, independent)
        adam.zero_grad()
        loss.sum().backward()
        adam.step()
    return F.normalize(basis[loss.argmin()].detach(), dim=-1)


def _pace(moves: Float[Tensor, "d_z d_z"]) -> Float[Tensor, "d_z d_z"]:
    """Scale each direction by twice its typical move, in standard deviations, but by 1 at most."""
    variances, directions = torch.linalg.eigh(moves)
    return directions * (4 * variances).clamp(max=1).sqrt() @ directions.T


def _sketch(samples: Tensor, size: int) -> Tensor:
    """Random sums of the samples, which are fewer and have the same zeros."""
    sums = torch.randn(size, len(samples), device=samples.device) / len(samples) ** 0.5
    return torch.tensordot(sums, samples, 1)
