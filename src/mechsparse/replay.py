"""Repeating a step on a GPU, as a CUDA graph.

A step is hundreds of tiny kernels, and Python takes far longer to launch one than a GPU takes to
run it. A CUDA graph records the launches once, and replays them all with one call.
"""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

WARM_CALLS = 2  # in which the optimisers make their states, and CUDA's libraries their handles


class Replay:
    """A function from some numbers to a tensor, to be called many times.

    It receives the numbers as tensors. On a GPU, and if ``allowed``, its Python soon runs for the
    last time. So it must read no value back from the GPU, and change tensors only in place.
    """

    def __init__(
        self, function: Callable[..., Tensor], device: torch.device, allowed: bool = True
    ) -> None:
        self.function, self.device, self.calls = function, device, 0
        self.graph = torch.cuda.CUDAGraph() if allowed and device.type == "cuda" else None
        self.inputs: list[Tensor] = []

    def __call__(self, *numbers: float) -> Tensor:
        self.inputs = self.inputs or [torch.zeros((), device=self.device) for _ in numbers]
        for tensor, number in zip(self.inputs, numbers, strict=True):
            tensor.fill_(number)
        self.calls += 1
        if self.graph is None or self.calls <= WARM_CALLS:
            return self.function(*self.inputs)
        if self.calls == WARM_CALLS + 1:
            with torch.cuda.stream(_recording_stream(self.device)):
                self.graph.capture_begin(capture_error_mode="thread_local")
                try:
                    self.output = self.function(*self.inputs)
                finally:
                    self.graph.capture_end()
        self.graph.replay()
        return self.output.clone()


def can_replay(module: nn.Module) -> bool:
    """Whether all its parts are ours or torch's. A user's Python may do anything at any call."""
    homes = "mechsparse.model.", "torch.nn."
    return all(type(part).__module__.startswith(homes) for part in module.modules())


@cache
def _recording_stream(device: torch.device) -> torch.cuda.Stream:
    return torch.cuda.Stream(device)
