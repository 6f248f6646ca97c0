"""Batches of consecutive frames."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import torch
from jaxtyping import Bool, Float, Int
from numpy.typing import ArrayLike
from torch import Tensor

from mechsparse.training.config import Config

MOST_HELD_OUT = 8192  # windows; more would never be looked at
CHUNK_CELLS = 2**21


class Batch(NamedTuple):
    """Sequences of one length. An independent row is one frame with one transition.

    A shorter sequence is padded with its last frame, and the padding is not ``seen``.
    Missing cells are NaN, and if the data have none, they are ``complete``.
    """

    x: Float[Tensor, "n time d_x"]
    a: Float[Tensor, "n transitions d_a"]
    seen: Bool[Tensor, "n time"]
    complete: bool


@dataclass(frozen=True)
class Windows:
    """Frames on the model's device, and the rows at which windows of ``length`` frames start."""

    x: Float[Tensor, "frames d_x"]
    a: Float[Tensor, "frames d_a"]
    last: Int[Tensor, " frames"]  # the row at which each frame's run ends
    starts: Int[Tensor, " n"]
    length: int
    complete: bool

    @classmethod
    def of(
        cls, x: Tensor, a: Tensor, lengths: ArrayLike, lags: int, most: int = Config.window
    ) -> Self:
        """Take unbroken runs of frames, laid end to end. No window spans two runs.

        A row's actions act on the next row; with ``lags=0``, rows are independent and their
        actions act on themselves. A window is as long as the median transition's run, up to the
        ``most`` transitions. A shorter run is one window, so that every transition lies in some.
        """
        runs, rows = torch.as_tensor(lengths), torch.arange(len(x))
        length = min(int(runs.repeat_interleave((runs - lags).clamp(min=0)).median()), lags + most)
        run, last = runs.repeat_interleave(runs), runs.cumsum(0).repeat_interleave(runs) - 1
        starts = rows[(run > lags) & (rows + run.clamp(max=length) - 1 <= last)]
        return cls(x, a, last.to(x.device), starts.to(x.device), length, not x.isnan().any())

    def sample(self, frames: int) -> Batch:
        """Draw random windows that hold about this many frames in all."""
        size = (max(frames // self.length, 1),)
        return self.take(self.starts[torch.randint(len(self.starts), size, device=self.x.device)])

    def head(self, frames: int) -> Batch:
        """The first windows, with about this many frames in all, or fewer if they run out."""
        return self.take(self.starts[: max(frames // self.length, 1)])

    def chunks(self, frames: int, most: int) -> Iterator[Batch]:
        """`head`, with at ``most`` so many frames at a time, and fewer if they are wide."""
        size = min(most, CHUNK_CELLS // self.x.shape[1]) // self.length
        return map(self.take, self.starts[: max(frames // self.length, 1)].split(max(size, 1)))

    def take(self, starts: Int[Tensor, " n"]) -> Batch:
        """The windows that start at these rows."""
        rows, seen = self._rows(starts)
        return Batch(self.x[rows], self.a[rows[:, : max(self.length - 1, 1)]], seen, self.complete)

    def split(self, share: float = Config.held_out) -> tuple[Self, Self]:
        """Return training windows and a held-out ``share``, in random order. They share no frame.

        Neighbouring windows overlap, so they are held out in blocks. Only a handful of windows
        that all overlap cannot be split; then all are trained on.
        """
        n, device = len(self.starts), self.x.device
        size = max(min(int(share * n), MOST_HELD_OUT), 1)
        block = torch.arange(n, device=device) // max(min(8 * (self.length - 1), size // 4), 1)
        order = torch.randperm(int(block[-1]) + 1, device=device)[block].argsort(stable=True)
        held_out = self.starts[order[:size]][torch.randperm(size, device=device)]

        taken = torch.zeros(len(self.x), dtype=torch.bool, device=device)
        taken[self._rows(held_out)[0]] = True
        free = self.starts[~taken[self._rows(self.starts)[0]].any(1)]
        training = free if len(free) else self.starts
        training = training[torch.randperm(len(training), device=device)]
        return replace(self, starts=training), replace(self, starts=held_out)

    def _rows(self, starts: Int[Tensor, " n"]) -> tuple[Tensor, Bool[Tensor, "n length"]]:
        rows = starts[:, None] + torch.arange(self.length, device=starts.device)
        last = self.last[starts, None]
        return rows.minimum(last), rows <= last
