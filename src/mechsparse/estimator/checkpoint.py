"""The progress of a fit, kept in one file so that the same call can go on from it."""

import io
import math
import pickle
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import torch

from mechsparse import atomic
from mechsparse.training import Trainer


class Checkpoint:
    """A trainer's state, in a file of tensors and plain values. No code is run from it.

    Parameters
    ----------
    folder
        Where the file is, or will be. Nothing else in it is touched.
    keep
        Whether the file outlives the fit, until whoever has stored the result calls `remove`.
    seconds
        The time between two writes. An interruption loses a tenth of it.
    """

    def __init__(self, folder: str | Path, keep: bool = False, seconds: float = 10.0) -> None:
        self.path, self.keep, self.seconds = Path(folder) / "checkpoint.pt", keep, seconds

    def open(self, settings: dict[str, Any], seed: int) -> tuple[int, dict[str, Any] | None]:
        """Return the stored seed and state, or else ``seed`` and None. The settings must match."""
        fingerprint = {name: str(value) for name, value in settings.items()}
        self._facts: dict[str, Any] = {"fingerprint": fingerprint, "seed": seed}
        self._latest, self._copied, self._written = b"", -math.inf, time.monotonic()
        self.path.parent.mkdir(parents=True, exist_ok=True)  # fail now, if it cannot be made
        if not self.path.exists():
            return seed, None
        try:
            stored = torch.load(io.BytesIO(self.path.read_bytes()), "cpu", weights_only=True)
            other = [k for k, value in fingerprint.items() if stored["fingerprint"].get(k) != value]
        except (pickle.UnpicklingError, EOFError, RuntimeError, ValueError, LookupError) as error:
            raise ValueError(f"{self.path} is damaged; delete it to start afresh") from error
        if other:
            raise ValueError(
                f"{self.path} is from a fit that differs in {', '.join(other)}; "
                "repeat that fit, or delete the file to start afresh"
            )
        self._facts["seed"] = stored["seed"]
        return stored["seed"], stored["state"]

    @contextmanager
    def guarding(self) -> Iterator[None]:
        """Store the latest copy however training ends, unless it would only diverge again."""
        try:
            yield
        except FloatingPointError:
            self._latest = b""
            self.remove()
            raise
        finally:
            self._write()

    def remember(self, trainer: Trainer) -> None:
        """Copy the state between two steps, since an interruption can come in the middle of one."""
        now = time.monotonic()
        if now - self._copied >= self.seconds / 10 or trainer.position == trainer.config.steps:
            torch.save(self._facts | {"state": trainer.state_dict()}, copy := io.BytesIO())
            self._latest, self._copied = copy.getvalue(), now
        if now - self._written >= self.seconds:
            self._write()

    def _write(self) -> None:
        """Store the latest copy. If that fails, the fit had better go on than be lost."""
        self._written = time.monotonic()
        try:
            if self._latest:
                atomic.write(self.path, self._latest)
        except OSError as error:
            warnings.warn(f"the fit's progress could not be stored: {error}", stacklevel=1)

    def remove(self) -> None:
        """Delete the file, and its folder if that holds nothing else."""
        with suppress(OSError):
            self.path.unlink(missing_ok=True)
            self.path.parent.rmdir()
