"""Fit any baseline, with the start, optimiser, schedule and batches of our own training."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from sklearn.decomposition import FastICA

from mechsparse.inputs import Scaler
from mechsparse.runtime import pick_device, seeded
from mechsparse.search.start import start_networks
from mechsparse.studies.baselines.methods import (
    IVAE,
    PCL,
    TCVAE,
    VAE,
    Baseline,
    SlowVAE,
    Supervised,
)
from mechsparse.training import Batch, Config, Phase, Trainer, Windows

NETWORKS: dict[str, type[Baseline]] = {
    "tcvae": TCVAE,
    "ivae": IVAE,
    "slowvae": SlowVAE,
    "pcl": PCL,
    "supervised": Supervised,
    "random": Baseline,
}


def fit_baseline(
    method: str,
    x: np.ndarray,
    d_z: int,
    side: np.ndarray | None = None,
    *,
    config: Config | None = None,
    seed: int = 0,
    device: str = "cpu",
    **setting: Any,
) -> Callable[[np.ndarray], np.ndarray]:
    """Fit a baseline, and return its encoder.

    Parameters
    ----------
    method
        ``"fastica"``, or one of `NETWORKS`.
    x
        Independent rows ``(n, d_x)``, or pairs of frames ``(n, 2, d_x)``. SlowVAE and PCL need
        pairs. The others take each frame as a row.
    d_z
        The number of latents.
    side
        For each frame, its actions (``"ivae"``) or its true latents (``"supervised"``).
    config, seed, device
        As for our own fit, whose defaults apply.
    setting
        The method's own: ``fun`` for FastICA, ``beta``, ``width`` or ``rate``.

    Returns
    -------
    callable
        It maps observations ``(..., d_x)`` to latents ``(..., d_z)``.
    """
    rows = x.reshape(-1, x.shape[-1])
    if method == "fastica":
        ica = FastICA(d_z, whiten_solver="eigh", random_state=seed, **setting).fit(rows)
        return lambda x: ica.transform(x.reshape(-1, x.shape[-1])).reshape(*x.shape[:-1], d_z)
    if method not in NETWORKS:
        raise ValueError(f"method must be fastica or one of {', '.join(NETWORKS)}; got {method!r}")
    kind = NETWORKS[method]
    if kind.frames == 2 and x.shape[1:-1] != (2,):
        raise ValueError(f"{method} needs pairs of frames, (n, 2, d_x); got shape {x.shape}")
    if kind not in (IVAE, Supervised):
        side = rows[:, :0]
    elif side is None or side.shape[:-1] != x.shape[:-1]:
        raise ValueError(f"{method} needs side, with one row for each frame of x")
    else:
        side = side.reshape(len(rows), -1)

    config, where, scaler = config or Config(), pick_device(device), Scaler.fit(rows)
    tensors = scaler.apply(rows, where), Scaler.fit(side).apply(side, where)
    data = Windows.of(*tensors, [kind.frames] * (len(rows) // kind.frames), lags=kind.frames - 1)
    with seeded(seed, where):
        model = kind(data.x.shape[1], d_z, data.a.shape[1], config, **setting).to(where)
        if method == "random":
            network = model.posterior.encoder.forward
        else:
            train(model, data, config)
            network = model.encode
    return lambda x: torch.no_grad()(network)(scaler.apply(x, where)).cpu().numpy()


def train(model: Baseline, data: Windows, config: Config) -> None:
    """Minimise a baseline's loss."""

    def loss(model: Baseline, batch: Batch, config: Config) -> tuple[torch.Tensor, torch.Tensor]:
        mean = model.loss(batch.x, batch.a).mean()
        return mean, mean.detach()

    turns = isinstance(model, VAE) and model.architecture.learn_basis
    phase = Phase("baseline", range(config.steps), [start_networks], learn_basis=turns)
    for _ in Trainer(model, data, config, [phase], loss=loss):
        pass
