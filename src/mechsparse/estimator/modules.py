"""A user's own modules: checked before a fit, and recognised when its model is opened again."""

from collections.abc import Mapping
from copy import deepcopy
from math import prod
from typing import Any

import torch
from torch import Tensor, nn

from mechsparse.model import Architecture, Emission, Parents, SequenceVAE
from mechsparse.runtime import seeded

#: The estimator's parameters that take a module, and the model's names for them.
PARTS = {
    "encoder": "encoder",
    "decoder": "decoder",
    "transition": "mechanisms",
    "likelihood": "emission",
}
Modules = dict[str, Any]


def given(parameters: Mapping[str, Any]) -> Modules:
    """Those of `PARTS` that are modules."""
    modules = {name: parameters[name] for name in PARTS if parameters[name] is not None}
    if isinstance(modules.get("likelihood"), str):
        del modules["likelihood"]
    if not isinstance(modules.get("likelihood"), Emission | None):
        raise ValueError(
            "likelihood must be a name or a mechsparse.model.Emission; "
            f"got {modules['likelihood']!r:.60}"
        )
    if "likelihood" in modules and "decoder" in modules:
        raise ValueError(
            "an emission holds its own decoder; pass likelihood= or decoder=, not both"
        )
    return modules


def build(
    d_x: int, parents: Parents, architecture: Architecture, modules: Modules, likelihood: str
) -> SequenceVAE:
    """A new model, with copies of the modules."""
    d_z, d_a, lags = parents.d_z, parents.d_a, parents.lags
    copies = {PARTS[name]: deepcopy(module) for name, module in modules.items()}
    copies.setdefault("emission", likelihood)
    return SequenceVAE(d_x, d_z, d_a, lags > 0, architecture, lags, **copies)


def check(modules: Modules, d_x: int, parents: Parents) -> None:
    """Refuse a module that gives the wrong shape, or a transition that looks past its mask."""
    d_z, inputs = parents.d_z, prod(parents.shape)
    calls: list[tuple[str, str, list[tuple[int, ...]], int]] = [
        ("encoder", "forward", [(d_x,)], d_z),
        ("decoder", "forward", [(d_z,)], d_x),
        ("likelihood", "forward", [(d_z,)], d_x),
        ("likelihood", "log_prob", [(d_x,), (d_z,)], d_x),
        ("transition", "forward", [(inputs,), (d_z, inputs)], d_z),
    ]
    for name, method, shapes, d_out in (call for call in calls if call[0] in modules):
        takes = " and ".join(f"(n, {', '.join(map(str, shape))})" for shape in shapes)
        rule = f"{name} must be a torch module whose {method} maps {takes} to (n, {d_out})"
        try:
            with torch.no_grad(), seeded(0, torch.device("cpu")):
                function = getattr(deepcopy(modules[name]).cpu().eval(), method)
                found = tuple(function(*(torch.ones(2, *shape) for shape in shapes)).shape)
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:
            raise ValueError(f"{rule}: {' '.join(str(error).split())}") from error
        if found != (2, d_out):
            raise ValueError(f"{rule}; for n = 2 it gives {found}")
    if "likelihood" in modules and getattr(modules["likelihood"].log_noise(), "shape", None) != ():
        raise ValueError("likelihood's log_noise must give a tensor of shape (), for all columns")
    if "transition" in modules:
        _check_masking(deepcopy(modules["transition"]).cpu().eval(), d_z, inputs)


def _check_masking(transition: nn.Module, d_z: int, inputs: int) -> None:
    with torch.no_grad(), seeded(0, torch.device("cpu")):
        for weight in transition.parameters():  # a weight of zero would hide a leak
            weight.add_(0.1 * torch.randn_like(weight))
        for child in list(range(d_z)) * 4:
            mask, (parents, others) = torch.rand(1, d_z, inputs).round(), torch.randn(2, 8, inputs)
            others = parents.where(mask[:, child] == 1, others)
            before, after = (transition(rows, mask)[:, child] for rows in (parents, others))
            if not torch.allclose(before, after, atol=1e-5):
                raise ValueError(
                    "transition must heed its mask: latent i may read input j only where "
                    f"mask[:, i, j] is not 0, but latent {child} reads others"
                )


@torch.no_grad()
def probe(model: SequenceVAE) -> Tensor:
    """What each part gives for some fixed inputs. Weights alone do not say what a module does."""
    z, parents = (
        torch.linspace(-1, 1, 4 * size, device=model.basis.device).view(size, 4).T
        for size in (model.d_z, prod(model.parents.shape))
    )
    with seeded(0, z.device):
        x = model.emission(z)
        parts = x, model.emission.log_prob(x, z), model.posterior.encoder(x)
        return torch.cat([*parts, model.transition(parents)], dim=1).cpu()
