"""No transition is invented, and none is dropped without a word."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mechsparse import files
from mechsparse.inputs import Layout

quickly = settings(max_examples=25, derandomize=True, database=None, deadline=None)


def told(call, *arguments, **options):
    """The result of a call, and its one warning or an empty string."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = call(*arguments, **options)
    assert len(caught) <= 1 and all(issubclass(w.category, UserWarning) for w in caught)
    return result, "".join(str(w.message) for w in caught)


def read(samples, lags=1, **keys):
    table = pd.DataFrame({"x": samples, **keys})
    (layout, frames), note = told(
        Layout.discover, table, None, 9, lags=lags, **{k: k for k in keys}
    )
    return layout, frames, note


def advances(frames):
    """By how many samples each transition goes on, where ``x`` counts the samples."""
    return np.diff(frames.x[:, 0])[frames.followed(by=1)[:-1]]


def test_a_year_of_days_in_a_file_has_no_gap(tmp_path):
    days = pd.date_range("2024", periods=366).strftime("%Y%m%d")
    pd.DataFrame({"t": days, "x": 0.5}).to_csv(tmp_path / "data.csv", index=False)
    table = files.read_table(tmp_path / "data.csv", files.Roles(time="t"))
    (layout, frames), note = told(Layout.discover, table.frame, None, 9, time="t")
    assert (frames.n_transitions(1), layout.step, note) == (365, 1, "")


@quickly
@given(st.floats(1.2, 1.98) | st.floats(2, 5), st.floats(0, 0.99), st.sampled_from([1, 0.1, 60]))
def test_rounded_times_keep_every_transition(step, phase, tick):
    k = np.arange(3000)
    frames = read(k, time=1.7e9 + tick * np.floor(step * k + phase))[1]
    assert frames.n_transitions(1) == 2999


@quickly
@given(st.sampled_from([1, 1.1, 1.25, 1.4, 1.5, 1.8, 2.5]), st.integers(0, 999))
def test_gaps_cut_rounded_times_and_the_loss_is_counted(step, seed):
    k = np.delete(np.arange(1000), np.random.default_rng(seed).choice(range(20, 980, 20), 5, False))
    _, frames, note = read(k, time=np.floor(step * k))
    assert (advances(frames) == 1).all() and frames.n_transitions(1) > 850
    assert f"{994 - frames.n_transitions(1)} of 994 pairs" in note


@quickly
@given(st.floats(1.2, 3), st.floats(0, 0.1), st.integers(0, 999))
def test_rounded_times_never_join_across_a_lost_row(step, share, seed):
    rng = np.random.default_rng(seed)
    k = np.flatnonzero(rng.random(2000) >= share)
    assert set(advances(read(k, time=np.floor(step * k + rng.random()))[1])) == {1}


def test_two_lost_rows_close_together_are_two_gaps():
    for first in range(500, 510):
        k = np.delete(np.arange(1000), [first, first + 2])
        frames = read(k, time=np.floor(1.4 * k))[1]
        assert set(advances(frames)) == {1} and frames.n_transitions(1) > 990


@quickly
@given(st.integers(0, 999))
def test_jitter_costs_few_transitions_and_they_are_counted(seed):
    k = np.arange(5000)
    layout, frames, note = read(k, time=k + np.random.default_rng(seed).normal(0, 0.1, 5000))
    lost = 4999 - frames.n_transitions(1)
    assert set(advances(frames)) == {1} and lost < 25 and layout.step == pytest.approx(1, 0.01)
    assert f"{lost} of 4,999 pairs" in note if lost else not note


def test_a_row_out_of_step_is_in_no_transition():
    times = np.insert(np.arange(30.0), 11, 10.4)
    _, frames, note = read(times, time=times)
    assert advances(frames).tolist() == [1] * 27 and "3 of 30 pairs" in note


def test_times_without_a_step_are_refused():
    with pytest.raises(ValueError, match="resample the table at even times"):
        read(range(1000), time=np.random.default_rng(0).exponential(size=1000).cumsum())


@quickly
@given(st.lists(st.integers(0, 39), min_size=1, max_size=60), st.integers(0, 999))
def test_repeated_rows_count_once(again, seed):
    k = np.random.default_rng(seed).permutation([*range(40), *again])
    _, frames, note = read(k, episode=k // 20, time=k % 20)
    assert frames.x[:, 0].tolist() == list(range(40)) and frames.n_transitions(1) == 38
    assert note == f"{len(again)} of {len(k)} rows repeat another exactly, and are left out"


@pytest.mark.parametrize(
    "zone", ["Europe/Paris", "Europe/London", "America/Denver", "Australia/Sydney"]
)
@pytest.mark.parametrize(("step", "order"), [("h", 1), ("h", -1), ("25min", 1), ("10min", -1)])
def test_local_times_run_on_through_both_clock_changes(zone, step, order):
    times = pd.date_range("2024-03-01", "2024-11-10", freq=step, tz=zone).tz_localize(None)
    k = np.arange(len(times))
    _, frames, note = read(k[::order], time=times[::order])
    assert advances(frames).tolist() == [1] * k[-1]
    assert note == "the times in 'time' are read as local, with clocks that go back"


def test_each_episode_has_its_own_clock_change():
    times = pd.date_range("2024-10-26", periods=48, freq="h", tz="Europe/Paris")
    k = np.arange(48).repeat(2)
    frames = read(k, episode=[0, 1] * 48, time=times[k].strftime("%d.%m.%Y %H:%M"))[1]
    assert advances(frames).tolist() == [1] * 94


def test_an_hour_that_no_clock_repeats_is_refused():
    times = pd.date_range("2024-07-10", periods=24, freq="h")
    with pytest.raises(ValueError, match="row 2 and row 3 have the same time"):
        read(range(25), time=times.insert(2, times[2]))


def test_a_rounded_step_is_named_and_serves_for_later_tables():
    k = np.arange(3000)
    stamps = pd.Timestamp("2024") + pd.to_timedelta(3 * k // 2, unit="s")
    layout, frames, note = read(k, time=stamps)
    assert frames.n_transitions(1) == 2999 and "a step of 1.5, rounded" in note
    frames, note = told(layout.frames, pd.DataFrame({"x": k, "time": stamps})[:5])
    assert (frames.n_transitions(1), note) == (4, "")


@quickly
@given(st.integers(0, 999), st.floats(0.02, 0.5), st.integers(30, 500))
def test_rows_lost_at_random_are_not_taken_for_rounding(seed, share, n):
    k = np.flatnonzero(np.random.default_rng(seed).random(n) > share)
    assert advances(read(k, time=k)[1]).tolist() == [1] * (np.diff(k) == 1).sum()


@pytest.mark.parametrize("week", [[0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4], [0, 1, 3, 4]])
def test_days_off_are_gaps(week):
    k = np.flatnonzero(np.isin(np.arange(700) % 7, week))
    assert advances(read(k, time=k)[1]).tolist() == [1] * (np.diff(k) == 1).sum()


def test_one_warning_counts_gaps_and_short_runs():
    k = [0, 1, 2, 3, 5, 7, 8, 10, 11, 12]
    for lags, unused in [(1, 1), (2, 3)]:
        note = read(k, lags, time=k)[2]
        assert "3 of 9 pairs" in note and f"{unused} of 10 rows" in note
    episodes = [np.ones((5, 1)), np.ones((1, 1))]
    assert "1 of 6 rows" in told(Layout.discover, episodes, None, 9)[1]


def test_a_later_list_of_tables_is_ordered_by_its_times():
    layout = read(range(4), time=range(4))[0]
    later = [pd.DataFrame({"x": k, "time": k}) for k in ([1, 0, 3, 4], [5, 6])]
    frames, note = told(layout.frames, later)
    assert advances(frames).tolist() == [1, 1, 1] and "1 of 4 pairs" in note


def test_episodes_without_times():
    _, frames, note = read(range(12), episode=list("AAABBBAAABBB"))
    assert advances(frames).tolist() == [1] * 8 and "2 of 10 pairs" in note
    _, frames, note = read(range(6), episode=list("ABABAB"))
    assert (advances(frames).tolist(), note) == ([2] * 4, "")
    with pytest.raises(ValueError, match="rows are mixed.*name a time column"):
        read(range(8), episode=list("ABBABAAB"))
