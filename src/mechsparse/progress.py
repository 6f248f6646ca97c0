"""One progress bar, on which the long jobs between two steps report too."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from tqdm import tqdm

_BAR: ContextVar[tqdm | None] = ContextVar("bar", default=None)


@contextmanager
def bar(name: str, total: int, done: int, shown: bool) -> Iterator[tqdm]:
    """Open the bar on which `counted` reports."""
    # Passing disable=False would override a TQDM_DISABLE in the environment.
    quiet: dict[str, Any] = {} if shown else {"disable": True}
    with tqdm(None, name, total, initial=done, miniters=0, **quiet) as opened, _BAR.set(opened):
        yield opened


def counted[T](items: Sequence[T], job: str) -> Iterator[T]:
    """The items, while the open bar, if there is one, says how many are done."""
    for done, item in enumerate(items):
        if (opened := _BAR.get()) is not None:
            opened.set_postfix_str(f"{job} {done}/{len(items)}", refresh=False)
            opened.update(0)
        yield item
