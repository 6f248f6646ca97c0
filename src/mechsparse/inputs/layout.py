"""What each column of the input is for. Later input is read as the fitted input was."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from mechsparse.inputs import columns
from mechsparse.inputs.checks import MOST_ACTIONS, as_numbers, check_size, check_width
from mechsparse.inputs.frames import NOTHING_TO_LEARN, Frames, as_episodes, is_episodes
from mechsparse.inputs.runs import Runs, find_runs


@dataclass(frozen=True)
class Layout:
    """The columns that a model was fitted on.

    Attributes
    ----------
    features, actions
        The names of the observed columns and of the action columns.
    by_name
        Whether they came from a table. If not, the names are made up, and position decides.
    categories
        The categories of each action column that has them.
    episode, time, step
        The columns that order the rows, and the time from one frame to the next.
    """

    features: list[str]
    actions: list[str]
    by_name: bool = False
    categories: dict[str, list[str]] = field(default_factory=dict)
    episode: str | None = None
    time: str | None = None
    step: float | None = None

    @classmethod
    def discover(cls, x: Any, actions: Any, widest: int, **roles: Any) -> tuple[Self, Frames]:
        """Read the arguments of `MechanismSparsity.fit`, with up to ``widest`` observed columns."""
        if isinstance(x, pd.DataFrame) and _are_names(actions):
            return cls._of_table(x, _names(actions), widest, **roles)
        if given := [role for role, value in roles.items() if _names(value)]:
            raise ValueError(f"{given[0]}= needs x as a DataFrame, and actions as column names")
        frames = Frames.of(x, actions)
        check_size("observed columns", frames.x.shape[1], widest)
        check_size("actions", frames.a.shape[1], MOST_ACTIONS)
        d_x, d_a = frames.x.shape[1], frames.a.shape[1]
        return cls([f"x{i}" for i in range(d_x)], [f"a{i}" for i in range(d_a)]), frames

    @classmethod
    def _of_table(
        cls,
        table: pd.DataFrame,
        actions: list[str],
        widest: int,
        episode: Any = None,
        time: Any = None,
        ignore: Any = None,
        categorical: Any = None,
    ) -> tuple[Self, Frames]:
        episode, time = _one_name(episode, "episode"), _one_name(time, "time")
        named = pd.Index([*actions, *_names(episode), *_names(time), *_names(ignore)])
        if named.has_duplicates:
            raise ValueError(f"column {named[named.duplicated()][0]!r} is given two roles")
        check_size("observed columns", table.shape[1] - len(named), widest)
        features = [name for name in map(str, table.columns) if name not in named]
        table = _checked(table, [*named, *_names(categorical), *features])
        if strays := [name for name in _names(categorical) if name not in actions]:
            raise ValueError(f"column {strays[0]!r} is named as categorical, but not as an action")
        if not features:
            raise ValueError("the table has no column left to observe")
        if not actions and episode is None and time is None:
            raise ValueError(f"{NOTHING_TO_LEARN}: name an episode, time or action column")

        runs = find_runs(table, episode, time)
        categories = {
            name: columns.categories(table[name].iloc[runs.acting])
            for name in actions
            if name in _names(categorical) or columns.is_categorical(table[name])
        }
        layout = cls(features, actions, True, categories, episode, time, runs.step)
        check_size("actions, counting each category", len(layout.action_names), MOST_ACTIONS)
        return layout, layout._gather(table, runs)

    @property
    def keys(self) -> list[str]:
        """The episode and time columns."""
        return _names(self.episode) + _names(self.time)

    @property
    def action_names(self) -> list[str]:
        """One name for each column of ``g_a``: a category's is ``column=value``."""
        names = {name: [f"{name}={c}" for c in known] for name, known in self.categories.items()}
        return [label for name in self.actions for label in names.get(name, [name])]

    def frames(self, x: Any, actions: Any = None) -> Frames:
        """Read observations and actions like the fitted ones."""
        if self._is_table(x) and _are_names(actions):
            if actions is not None and _names(actions) != self.actions:
                raise ValueError(f"the model's action columns are {self.actions}; got {actions}")
            table = _checked(x, [*self.keys, *self.actions, *self.features])
            return self._gather(table, find_runs(table, self.episode, self.time, self.step))
        frames = Frames.of(self._matched(x), actions)
        check_width(frames.x, len(self.features), "x")
        check_width(frames.a, len(self.action_names), "actions")
        return frames

    def observations(self, x: Any) -> np.ndarray:
        """Read observations alone, in their own order. Episodes are laid end to end."""
        x = self._matched(x)
        x = np.concatenate(as_episodes(x)) if is_episodes(x) else as_numbers(x, "x")
        return check_width(x, len(self.features), "x")

    def moves(self, actions: Any) -> np.ndarray:
        """Read actions alone, in their own order."""
        if self._is_table(actions):
            return self._acted(columns.with_columns(actions, self.actions))
        return check_width(as_numbers(actions, "actions"), len(self.action_names), "actions")

    def _is_table(self, values: Any) -> bool:
        return self.by_name and isinstance(values, pd.DataFrame)

    def _matched(self, x: Any) -> Any:
        """Turn a table, or each of a list of them, into its observed columns."""
        if isinstance(x, list | tuple) and any(map(self._is_table, x)):
            return [self._matched(episode) for episode in x]
        if self._is_table(x):
            return self._observed(columns.with_columns(x, self.features), slice(None))
        return x

    def _gather(self, table: pd.DataFrame, runs: Runs) -> Frames:
        a = self._acted(table[self.actions].iloc[runs.acting])
        return Frames(self._observed(table, runs.rows), a, runs.lengths, bool(self.keys))

    def _observed(self, table: pd.DataFrame, rows: np.ndarray | slice) -> np.ndarray:
        x = np.empty((len(self.features), len(table)))
        for values, name in zip(x, self.features, strict=True):
            values[:] = columns.numbers(table[name])[rows]
        return x.T

    def _acted(self, table: pd.DataFrame) -> np.ndarray:
        check_size("values in the actions", len(table) * len(self.action_names))
        parts = [
            columns.one_hot(table[name], self.categories[name])
            if name in self.categories
            else columns.numbers(table[name])
            for name in self.actions
        ]
        return np.column_stack([np.empty((len(table), 0)), *parts])


def _checked(table: pd.DataFrame, names: list[str]) -> pd.DataFrame:
    check_size("values in the table", table.size)
    table = columns.with_columns(table, names)
    if len(table) == 0:
        raise ValueError("the table has no rows")
    return table


def _are_names(actions: Any) -> bool:
    """Whether ``actions`` names columns, or is absent, and so is not a matrix of values."""
    if isinstance(actions, list | tuple):
        return not any(np.ndim(name) for name in actions[:1])
    return np.ndim(actions) < 2


def _names(given: Any) -> list[str]:
    if given is None:
        return []
    return [str(given)] if isinstance(given, str) or not np.iterable(given) else [*map(str, given)]


def _one_name(given: Any, role: str) -> str | None:
    names = _names(given)
    if len(names) > 1:
        raise ValueError(f"{role} must be the name of one column; got {len(names)} values")
    return names[0] if names else None
