"""The whole model, and its evidence lower bound."""

from math import prod
from typing import NamedTuple

from jaxtyping import Bool, Float
from torch import Tensor, nn

from mechsparse.model.architecture import Architecture
from mechsparse.model.autoencoder import Autoencoder
from mechsparse.model.emission import Emission
from mechsparse.model.gaussian import Gaussian
from mechsparse.model.masks import EdgeMask
from mechsparse.model.mechanisms import LinearMechanisms, Mechanisms
from mechsparse.model.priors import FirstFrame, Parents, Transition


class Elbo(NamedTuple):
    """The bound's three terms, in nats for each sequence.

    ``correction`` is no part of the bound. It is the squared distance by which the encoder's
    guesses had to be corrected, in units of the posterior's own spread.
    """

    reconstruction: Float[Tensor, " batch"]
    initial_kl: Float[Tensor, " batch"]
    transition_kl: Float[Tensor, " batch"]
    correction: Float[Tensor, " batch"]

    @property
    def total(self) -> Float[Tensor, " batch"]:
        """The lower bound on ``log p(x | a)``."""
        return self.reconstruction - self.initial_kl - self.transition_kl


class SequenceVAE(Autoencoder):
    """Three laws, ``first``, ``transition`` and ``emission``, and a ``posterior``.

    Parameters
    ----------
    d_x, d_z, d_a
        The numbers of observed variables, latents and actions.
    temporal
        Whether latents depend on the frame before. If not, a sequence is one frame.
    architecture
        The sizes and kinds of the parts.
    lags
        How many past frames a temporal model reads. One edge covers a parent at every lag.
    encoder, decoder
        Networks from ``(n, d_x)`` to ``(n, d_z)`` and back, to use in place of the MLPs.
    mechanisms, emission
        The module inside the `Transition`, and an `Emission`, which holds its own decoder, or
        else the name of one: ``"gaussian"``, ``"student"`` or ``"counts"``.
    """

    def __init__(
        self,
        d_x: int,
        d_z: int,
        d_a: int,
        temporal: bool,
        architecture: Architecture,
        lags: int = 1,
        encoder: nn.Module | None = None,
        decoder: nn.Module | None = None,
        mechanisms: nn.Module | None = None,
        emission: Emission | str = "gaussian",
    ) -> None:
        super().__init__(d_x, d_z, architecture, encoder, decoder, emission)
        self.parents, arch = Parents(d_z, d_a, lags * temporal), architecture
        inputs, columns = prod(self.parents.shape), self.parents.shape[1]
        width = round(max(inputs / 32, 1) * arch.mechanism_width)
        layers = width, arch.mechanism_depth, arch.mechanism_activation
        mask = EdgeMask(d_z, columns, arch.temperature, arch.straight_through, arch.mask_per_sample)
        self.first = FirstFrame(d_z)
        if mechanisms is None and width:
            mechanisms = Mechanisms(d_z, inputs, *layers)
        elif mechanisms is None:
            mechanisms = LinearMechanisms(d_z, inputs)
        self.transition = Transition(mechanisms, mask)

    def elbo(
        self,
        x: Float[Tensor, "batch time d_x"],
        a: Float[Tensor, "batch transitions d_a"],
        seen: Bool[Tensor, "batch time"] | None = None,
        complete: bool = False,
    ) -> Elbo:
        """An unbiased estimate of the bound. Frames that are not ``seen`` only pad a sequence."""
        q, z, reconstruction, correction = self.draw(x, complete)
        first, later = slice(self.parents.lags), slice(self.parents.lags, None)
        initial_kl = self.first.kl(Gaussian(*(part[:, first] for part in q)))
        children = Gaussian(*(part[:, later] for part in q))
        transition_kl = self.transition.kl(children, self.parents(z, a))

        counts = x.new_ones(x.shape[:2]) if seen is None else seen
        return Elbo(
            (counts * reconstruction).sum(1),
            initial_kl.sum(1),
            (counts[:, later] * transition_kl).sum(1),
            (counts * correction).sum(1),
        )
