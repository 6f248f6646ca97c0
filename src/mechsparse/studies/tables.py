"""The authors' figures, beside ours."""

from collections.abc import Mapping

import pandas as pd

from mechsparse.metrics import Scores
from mechsparse.studies.records import SCORES, recorded, summarise

ARM_NAMES = {"no_sparsity": "no sparsity", "poster": "poster's method", "default": "default"}

#: Quoted from the poster: the mean and standard deviation of SHD, MCC, R_con and R.
POSTER: dict[str, dict[str, tuple[str, str, str, str]]] = {
    "table1": {
        "no sparsity": ("-", "0.68 ± 0.03", "0.78 ± 0.02", "0.98 ± 0.00"),
        "sparsity": ("5.6 ± 5.0", "0.86 ± 0.02", "0.99 ± 0.01", "1.0 ± 0.00"),
    },
    "table2": {
        "no sparsity": ("-", "0.69 ± 0.05", "0.83 ± 0.02", "0.95 ± 0.00"),
        "sparsity": ("1.6 ± 1.7", "0.81 ± 0.06", "0.98 ± 0.03", "0.99 ± 0.01"),
    },
}

#: Quoted from the logs of the authors' later study (arXiv 2401.04890), in the folder
#: ``results/JMLR/constraint`` of github.com/slachapelle/disentanglement_via_mechanism_sparsity.
LATER_STUDY: dict[str, dict[str, float]] = {
    "pairs_time": {"shd": 1.2, "mcc": 0.843, "r_con": 0.992, "r": 0.992},
    "pairs_actions": {"shd": 0.8, "mcc": 0.849, "r_con": 0.988, "r": 0.990},
    "triangular": {"shd": 14.8, "mcc": 0.825, "r_con": 0.825, "r": 0.987},
    "double_diagonal": {"shd": 0.4, "mcc": 0.998, "r_con": 0.998, "r": 0.998},
    "random_time_0.1": {"shd": 0.8, "r_con": 0.995},
    "random_time_0.2": {"shd": 8.4, "r_con": 0.990},
    "random_time_0.4": {"shd": 27.0, "r_con": 0.823},
    "random_time_0.6": {"shd": 33.2, "r_con": 0.712},
    "random_actions_0.1": {"shd": 0.0, "r_con": 0.704},
    "random_actions_0.2": {"shd": 0.8, "r_con": 0.856},
    "random_actions_0.4": {"shd": 6.4, "r_con": 0.945},
    "random_actions_0.6": {"shd": 13.6, "r_con": 0.908},
}


def against_later_study(runs: pd.DataFrame) -> pd.DataFrame:
    """Judge runs of the study ``graphs`` by each figure of `LATER_STUDY`.

    Returns
    -------
    pandas.DataFrame
        A row for each ``problem`` and ``score``: ``theirs``; ``ours``, the mean over seeds,
        rounded as theirs is; and whether it is ``matched``, which is to say no worse.
    """
    rows = []
    for problem, figures in LATER_STUDY.items():
        for score, theirs in figures.items():
            mean = runs.loc[runs.problem == problem, score].mean(skipna=False)
            ours = round(float(mean), SCORES[score][1])
            matched = ours <= theirs if score == "shd" else ours >= theirs
            rows.append((problem, score, theirs, ours, matched))
    return pd.DataFrame(rows, columns=["problem", "score", "theirs", "ours", "matched"])


def comparison(study: str, live: Mapping[str, Scores] | None = None) -> str:
    """Return a Markdown table: the poster's figures, the recorded runs, and any live scores."""
    rows: list[tuple[str, ...]] = [(f"Quoted: {k}", *v) for k, v in POSTER[study].items()]
    summary = summarise(recorded(study), by=["arm"])
    for arm, name in ARM_NAMES.items():
        rows.append((f"Recorded: {name}", *summary.loc[arm, ["SHD", "MCC", "R_con", "R"]]))
    for name, s in (live or {}).items():
        shd = "-" if s.shd is None else str(s.shd)
        rows.append((f"**Live: {name}**", shd, *(f"{v:.3f}" for v in (s.mcc, s.r_con, s.r))))
    header = [("Source", "SHD", "MCC", r"$R_\text{con}$", "$R$"), ("---",) * 5]
    return "\n".join(f"| {' | '.join(row)} |".replace(" ± ", "\xa0±\xa0") for row in header + rows)
