"""Putting a table's rows in order, and cutting them where an episode ends or time skips."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from mechsparse.inputs import columns
from mechsparse.inputs.frames import Frames


class TransitionsWarning(UserWarning):
    """Some rows are not used as transitions, or their times had to be interpreted."""


class Runs(NamedTuple):
    """The positions of a table's rows, run after run; those that act; each run's length."""

    rows: Int[np.ndarray, " frames"]
    acting: Int[np.ndarray, " acting"]
    lengths: Int[np.ndarray, " runs"]
    step: float | None
    notes: list[str]


def find_runs(
    table: pd.DataFrame, episode: str | None, time: str | None, step: float | None = None
) -> Runs:
    """Join the rows of an episode that are one ``step`` apart, to the nearest whole step.

    The step is measured if it is not given. With no time column, rows follow in the table's
    order, within each block of an episode. With no episode column either, they are independent.
    """
    n = len(table)
    if episode is None and time is None:
        return Runs(np.arange(n), np.arange(n), np.ones(n, int), None, [])
    episodes = np.zeros(n, int)
    if episode is not None:
        columns.refuse(table[episode], table[episode].isna(), "is no episode; every row needs one")
        episodes = pd.factorize(table[episode], sort=True)[0]
    times = np.arange(n) if time is None else columns.elapsed(table[time])
    rows = np.lexsort((times, episodes))
    joined = np.diff(episodes[rows]) == 0  # whether each row is followed by the next
    pairs, notes, cause = joined.sum(), [], ""

    if time is not None and pairs:
        column, waits = table[time].iloc[rows], np.where(joined, np.diff(times[rows]), np.nan)
        hint = "" if episode else "if there are several episodes, name their column; "
        fix = f"{hint}delete a repeated row, give times more digits, or use UTC if clocks went back"
        _refuse_pair(column, waits == 0, f"have the same time; {fix}")
        if rounded := _rounded(waits, step):
            if step is None:
                notes.append(
                    f"the times in {time!r} are read as a step of {rounded[0]:.3g}, rounded"
                )
            step, joined = rounded
        else:
            step = step or time_step(waits[joined])
            fix = "resample the table at even times"
            _refuse_pair(
                column, waits <= step / 2, f"are much closer than the time step, {step:g}; {fix}"
            )
            joined = waits < 1.501 * step  # a step of 2.5, rounded, gives waits of 2 and of 3
        cause = f"are not one time step ({step:g}) apart in {time!r}"
    elif (adjacent := joined & (np.diff(rows) == 1)).any():  # or else the episodes take turns
        if adjacent.sum() < 2 / 3 * pairs:
            raise ValueError(
                f"column {episode!r}: the episodes' rows are mixed, so their order is unsure; "
                "name a time column, or put each episode's rows together, in order"
            )
        joined, cause = adjacent, f"have other episodes of {episode!r} between them"

    if gaps := pairs - joined.sum():
        share = f"{gaps:,} of {pairs:,} pairs of successive rows"
        notes.append(f"{share} {cause}, and are not used as transitions")
    ends = np.flatnonzero(~np.append(joined, False))
    return Runs(rows, rows[:-1][joined], np.diff(ends, prepend=-1), step, notes)


def usable(frames: Frames, lags: int, notes: list[str]) -> Frames:
    """Leave out empty rows. Give one warning: these notes, and the rows in no transition."""
    if np.isnan(frames.x.min()):
        varies = np.fmin.reduce(frames.x) < np.fmax.reduce(frames.x)  # a constant tells nothing
        if (empty := np.isnan(frames.x).all(1, where=varies | ~varies.any())).all():
            raise ValueError("every observed cell is missing")
        if empty.any():
            notes = [*notes, f"{empty.sum():,} of {len(empty):,} rows are empty, and count as gaps"]
            frames = frames.without(empty)
    if frames.temporal and (unused := frames.lengths[frames.lengths <= lags].sum()):
        short = f"lie in runs of fewer than {lags + 1} frames, and are not used"
        notes = [*notes, f"{unused:,} of {len(frames.x):,} rows {short}"]
    if notes:
        warnings.warn("; ".join(notes), TransitionsWarning, stacklevel=2)
    return frames


def time_step(waits: Float[np.ndarray, " n"]) -> float:
    """The median of the short waits, which neither many gaps nor a little jitter will move."""
    short = np.quantile(waits, 0.1, method="lower")
    return float(np.median(waits[waits < 1.5 * short]))


def _rounded(
    waits: Float[np.ndarray, " n"], step: float | None
) -> tuple[float, Bool[np.ndarray, " n"]] | None:
    """The step, and which waits are one step, if it lies between one and two ticks of the clock.

    Missing rows give waits of one and two ticks too, but at random. Rounding spreads the rarer
    wait so evenly that no stretch is a tick longer or shorter than its steps.
    """
    ticks = (waits / np.nanmin(waits)).round(2)
    near = np.isin(ticks, (1, 2))
    mean = ticks[near].mean() if step is None else step / np.nanmin(waits)
    # A smaller mean is as likely to come from a regular pause, such as every Sunday.
    if not 1.18 < mean < 1.999 or (ticks % 1 > 0).mean() > 0.01:
        return None
    excess = np.where(near, ticks - mean, np.nan) * (1 if mean < 1.5 else -1)
    before, after = np.zeros((2, len(waits)))  # the most that the nearest waits add to each
    for _ in range(8):
        before[1:], after[:-1] = np.fmax(excess + before, 0)[:-1], np.fmax(excess + after, 0)[1:]
    rare, even = excess > 0, before + excess + after < 1.15
    votes = even[1:-1][rare[1:-1] & near[:-2] & near[2:]]
    usual = near.sum() > 0.8 * np.isfinite(waits).sum()
    if step is None and not (usual and votes.sum() >= max(10, 0.75 * len(votes))):
        return None
    return step or float(waits[near].mean()), near & (even | ~rare)


def _refuse_pair(column: pd.Series, bad: np.ndarray, fault: str) -> None:
    if bad.any():
        first, second = column.index[bad.argmax() :][:2]
        raise ValueError(f"column {column.name!r}: row {first} and row {second} {fault}")
