"""Recorded runs: one tidy CSV a study, with one row a run."""

import platform
import re
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mechsparse import atomic, provenance

if TYPE_CHECKING:
    import pandas as pd

PACKAGE = Path(__file__).resolve().parents[1]

#: The chapters and their recorded runs: the wheel's copy, or else the checkout's ``book``.
BOOK = PACKAGE / "_book" if (PACKAGE / "_book").is_dir() else PACKAGE.parents[1] / "book"

#: The scores that a summary shows first, with their headings and decimal places.
SCORES = {
    "shd": ("SHD", 1),
    "mcc": ("MCC", 3),
    "r_con": ("R_con", 3),
    "r": ("R", 3),
    "edges": ("edges", 1),
    "seconds": ("seconds", 0),
}

#: Columns that are no scores, even where they hold numbers.
SETTINGS = {"seed", "steps", "threads", "numerics", "cpu_seconds"}


def recorded(name: str) -> "pd.DataFrame":
    """Load the runs of a study as they were recorded for the book.

    Parameters
    ----------
    name
        The study, such as ``"table1"``.

    Returns
    -------
    pandas.DataFrame
        One row a run: its scores, configuration, versions, hardware, commit and data digest.
    """
    import pandas as pd

    known = {path.stem: path for path in sorted((BOOK / "results").glob("*.csv"))}
    if name not in known:
        raise ValueError(f"no study {name!r} is recorded; there are: {', '.join(known) or 'none'}")
    return pd.read_csv(
        known[name], dtype=dict.fromkeys(["commit", "data_digest", "code_hash"], str)
    )


def summarise(frame: "pd.DataFrame", by: Sequence[str] = ("problem", "arm")) -> "pd.DataFrame":
    """Tabulate the mean and sample standard deviation of each score over seeds.

    Parameters
    ----------
    frame
        One row a run, as from `recorded`.
    by
        The columns whose values make a row of the table.

    Returns
    -------
    pandas.DataFrame
        The number of runs, then "mean ± sd" as text: for those of `SCORES` that the study has,
        and then for its other numeric columns, under their own names. A score that any run of
        the row lacks is shown as "-": no run is left out of a mean.
    """
    groups = frame.groupby(list(by), sort=False, dropna=False)
    table = groups.size().to_frame("runs")
    shown = {column: style for column, style in SCORES.items() if column in frame}
    for column, values in frame.select_dtypes("number").dropna(axis=1, how="all").items():
        if column not in {*shown, *SETTINGS, *by} and not column.startswith("config."):
            shown[column] = column, 1 if (values.dropna() % 1 == 0).all() else 3
    for column, (heading, digits) in shown.items():
        table[heading] = [_mean_and_sd(runs[column], digits) for _, runs in groups]
    return table


def _mean_and_sd(values: "pd.Series", digits: int) -> str:
    if values.isna().any():
        return "-"
    mean = f"{values.mean():.{digits}f}"
    return mean if len(values) == 1 else f"{mean} ± {values.std():.{digits}f}"


def scores_in_brief(row: dict[str, Any]) -> str:
    """Put the scores of one run on one line."""
    return ", ".join(
        f"{heading} {row[column]:.{digits}f}"
        for column, (heading, digits) in SCORES.items()
        if row.get(column) is not None
    )


def write(rows: Sequence[dict[str, Any]], path: Path) -> "pd.DataFrame":
    """Write runs as a CSV and return them. A nested field becomes a column ``config.NAME``."""
    import pandas as pd

    frame = pd.json_normalize(list(rows))
    atomic.write(path, frame.to_csv(index=False, lineterminator="\n").encode())
    return frame


def environment() -> dict[str, Any]:
    """Describe the software and hardware of this process."""
    cpuinfo = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.+)", cpuinfo.read_text()) if cpuinfo.exists() else None
    torch = sys.modules.get("torch")
    return {
        "commit": provenance.commit(),
        "numerics": provenance.NUMERICS,
        "python": platform.python_version(),
        **{name: version(name) for name in ("mechsparse", "torch", "numpy", "scikit-learn")},
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": model[1] if model else platform.processor(),
        "threads": torch.get_num_threads() if torch else None,
        "gpu": torch.cuda.get_device_name() if torch and torch.cuda.is_initialized() else None,
    }
