"""The latents of many windows, on which the searches and refits work."""

import torch

from mechsparse.model import SequenceVAE
from mechsparse.search.regression import Transitions
from mechsparse.training import Batch, Windows

CHUNK_FRAMES = 1024  # at a time; so few stay in a processor's cache


@torch.no_grad()
def encoded(model: SequenceVAE, data: Windows, frames: int) -> Batch:
    """`Windows.head`, with the posterior means in place of the observations."""
    parts = [(model.encode(x), a, seen) for x, a, seen, _ in data.chunks(frames, CHUNK_FRAMES)]
    z, a, seen = map(torch.cat, zip(*parts, strict=True))
    return Batch(z, a, seen, complete=True)


def transitions(model: SequenceVAE, latents: Batch) -> Transitions:
    """The possible parents and the children of each transition in these windows of latents."""
    (z, a, seen, _), lags = latents, model.parents.lags
    return Transitions(model.parents(z, a)[seen[:, lags:].flatten()], z[:, lags:][seen[:, lags:]])
