"""Putting a table's rows in order, and cutting them where an episode ends or time skips."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int
from scipy.ndimage import binary_dilation

from mechsparse.inputs import columns
from mechsparse.inputs.frames import Frames
from mechsparse.inputs.times import elapsed

LONGEST = 1.5001  # steps in a wait; a step of 2.5, rounded, gives waits of 2 and of 3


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

    The step is measured if it is not given, and a repeated row counts once. With no time column,
    rows follow in the table's order, within each block of an episode. With no episode column
    either, they are independent.
    """
    n = len(table)
    if episode is None and time is None:
        return Runs(np.arange(n), np.arange(n), np.ones(n, int), None, [])
    episodes, rows, notes, cause = np.zeros(n, int), np.arange(n), [], ""
    if episode is not None:
        columns.refuse(table[episode], table[episode].isna(), "is no episode; every row needs one")
        episodes = pd.factorize(table[episode], sort=True)[0]
    if time is not None and (copies := _copies(table, episodes, time)).any():
        notes.append(f"{copies.sum():,} of {n:,} rows repeat another exactly, and are left out")
        rows, episodes = rows[~copies], episodes[~copies]
    times = rows if time is None else elapsed(table[time].iloc[rows], episodes, notes)
    order = np.lexsort((times, episodes))
    rows, joined = rows[order], np.diff(episodes[order]) == 0  # whether the next row follows
    pairs = joined.sum()

    if time is not None and pairs:
        column, waits = table[time].iloc[rows], np.where(joined, np.diff(times[order]), np.nan)
        hint = "" if episode else "if there are several episodes, name their column; "
        fix = f"{hint}delete one of them, give times more digits, or use UTC if clocks went back"
        _refuse_pair(column, waits == 0, f"have the same time; {fix}")
        if rounded := _rounded(waits, step):
            if step is None:
                notes.append(
                    f"the times in {time!r} are read as a step of {rounded[0]:.3g}, rounded"
                )
            step, joined = rounded
        else:
            step = step or _time_step(waits[joined])
            close, joined = waits <= step / 2, waits < LONGEST * step
            if close.sum() > joined.sum() / 10:
                fix = "resample the table at even times"
                _refuse_pair(column, close, f"are much closer than the time step, {step:g}; {fix}")
            joined &= ~binary_dilation(close)  # either row of such a pair may be out of step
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


def _copies(table: pd.DataFrame, episodes: np.ndarray, time: str) -> Bool[np.ndarray, " rows"]:
    """Which rows repeat an earlier one. Few share a time, and only those are compared whole."""
    keys = pd.DataFrame({"episode": episodes, "time": table[time].array})
    if (copies := keys.duplicated(keep=False).to_numpy(copy=True)).any():
        copies[copies] = table[copies].duplicated()
    return copies


def _time_step(waits: Float[np.ndarray, " n"]) -> float:
    """The mean of the short waits, which neither many gaps nor jitter will move."""
    step = np.quantile(waits, 0.1, method="lower")
    for _ in range(5):
        step = waits[waits < LONGEST * step].mean()
    return float(step)


def _rounded(
    waits: Float[np.ndarray, " n"], step: float | None
) -> tuple[float, Bool[np.ndarray, " n"]] | None:
    """The step, and which waits are one step, if it lies between one and two ticks of the clock.

    Missing rows give waits of one and two ticks too, but at random, while rounding spaces the
    rarer wait evenly.
    """
    ticks = (waits / (tick := np.nanmin(waits))).round(2)
    near = np.isin(ticks, (1, 2))
    extra = (step / tick if step else ticks[near].mean()) - 1  # the share of long waits
    # A smaller share is as likely to come from a regular pause, such as every Sunday.
    if not 0.18 < extra < 0.999 or (ticks % 1 > 0).mean() > 0.01:
        return None
    # Two steps last under 2 + 2 * extra ticks. So a wait of two ticks, with the short waits on
    # both sides of it, can hide a missing row only if they are fewer than 1 / extra - 2.
    stops = np.flatnonzero(np.r_[True, ticks != 1, True])
    room = np.full(len(ticks), np.inf)
    room[ticks != 1] = stops[2:] - stops[:-2]
    if step is None:
        stops = np.flatnonzero(ticks != (1 if extra < 0.5 else 2))
        spacings = np.diff(stops)[near[stops[:-1]] & near[stops[1:]]]
        even = abs(spacings - 1 / min(extra, 1 - extra)) < 1
        if even.sum() < max(10, 0.75 * len(even)) or near.sum() < 0.8 * np.isfinite(waits).sum():
            return None
        step = tick * ticks[near & (room * extra > 1.3)].mean()  # without the doubtful waits
    return float(step), near & (room * (step / tick - 1) > 1)


def _refuse_pair(column: pd.Series, bad: np.ndarray, fault: str) -> None:
    if bad.any():
        first, second = column.index[bad.argmax() :][:2]
        raise ValueError(f"column {column.name!r}: row {first} and row {second} {fault}")
