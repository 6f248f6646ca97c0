"""The law of the latents: ``p(z^1)`` for the first frame, and ``p(z^t | parents)`` after it."""

from dataclasses import dataclass

import torch
from jaxtyping import Float
from torch import Tensor, nn

from mechsparse.model.gaussian import Gaussian
from mechsparse.model.masks import EdgeMask


@dataclass(frozen=True)
class Parents:
    """What a transition may read: the latents and actions of ``lags`` past frames.

    With ``lags=0`` there is no time. A sequence is then one row, which reads its own actions.
    """

    d_z: int
    d_a: int
    lags: int

    @property
    def past(self) -> int:
        """How many of the graph's columns are latents. The actions follow them."""
        return self.d_z if self.lags else 0

    @property
    def shape(self) -> tuple[int, int]:
        """The frames that are read, and the graph's columns. An edge covers all those frames."""
        return max(self.lags, 1), self.past + self.d_a

    def __call__(
        self, z: Float[Tensor, "batch time d_z"], a: Float[Tensor, "batch transitions d_a"]
    ) -> Float[Tensor, "children inputs"]:
        """A row for each transition, which is a flat array of this `shape`, oldest frame first."""
        if not self.lags:
            return a.flatten(0, 1)
        past = torch.cat([z[:, :-1], a], dim=-1)
        return past.unfold(1, self.lags, 1).mT.flatten(2).flatten(0, 1)


class FirstFrame(nn.Module):
    """A frame with no past has standard normal latents.

    If the search finds them ``correlated``, it is ``whiten @ z`` that is standard normal.
    """

    correlated: Tensor

    def __init__(self, d_z: int) -> None:
        super().__init__()
        self.whiten = nn.Parameter(torch.eye(d_z).flatten())  # flat, to spare it SOAP
        self.register_buffer("correlated", torch.tensor(False))

    def kl(self, q: Gaussian) -> Float[Tensor, "..."]:
        """The KL divergence from ``q`` to this law."""
        zero = q.mean.new_zeros(())
        identity = torch.eye(q.mean.shape[-1], dtype=zero.dtype, device=zero.device)
        whiten = self.whiten.view_as(identity).where(self.correlated, identity)
        return q.transformed(whiten).kl(zero, zero)


class Transition(nn.Module):
    """Each latent is Gaussian around what the mechanisms make of its masked parents.

    ``mechanisms(parents, mask)`` is any module that, like `Mechanisms`, gives ``(n, d_z)`` means
    for parents ``(n, inputs)`` and a mask ``(1 or n, d_z, inputs)``.
    """

    def __init__(self, mechanisms: nn.Module, mask: EdgeMask) -> None:
        super().__init__()
        self.mechanisms, self.mask = mechanisms, mask
        self.log_variance = nn.Parameter(torch.zeros(len(mask.graph)))

    def forward(
        self,
        parents: Float[Tensor, "n inputs"],
        mask: Float[Tensor, "#n d_z parents"] | None = None,
    ) -> Float[Tensor, "n d_z"]:
        """The mean of the next latents, under this mask or else under a draw of its own."""
        mask = self.mask(len(parents)) if mask is None else mask
        lags = parents.shape[-1] // mask.shape[-1]
        return self.mechanisms(parents, mask.tile(lags))

    def kl(self, q: Gaussian, parents: Float[Tensor, "n inputs"]) -> Float[Tensor, "..."]:
        """The KL divergence from ``q`` to this law, for each of the ``n`` children in ``q``."""
        return q.kl(self(parents).view(q.mean.shape), self.log_variance)
