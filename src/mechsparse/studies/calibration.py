"""Whether the latents that a fit calls separated are true factors."""

import json
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from mechsparse.estimator import MechanismSparsity
    from mechsparse.theory import Graph

RIGHT = 0.9  # the correlation with one true factor above which a latent is that factor

#: The problems on which the limits of ``separated_`` were chosen, with seeds from 100 up.
TUNED = {
    *"plant pendulums oscillators full_graph triangular screen drifting".split(),
    *"rows_200 rows_1000 rows_3000 temporal temporal_linear pairs_actions".split(),
    *"random_actions_0.1 random_actions_0.2".split(),
}


def columns(
    model: "MechanismSparsity", z: "np.ndarray", z_hat: "np.ndarray", truth: "Graph"
) -> dict[str, str]:
    """A run's column ``separation``: JSON text of lists, each with an entry for each latent."""
    from mechsparse.metrics import Correlations

    cross = abs(Correlations.of(z, z_hat).cross)
    found = {
        "separated": model.separated_,
        "leeway": model.leeway_.to_numpy(float).max(1).round(3),
        "correlation": cross.max(0).round(4),
        "twin": truth.twin_mask().sum(1)[cross.argmax(0)] > 1,
    }
    return {
        "separation": json.dumps({k: v.tolist() for k, v in found.items()}, separators=(",", ":"))
    }


def shares(runs: "pd.DataFrame") -> dict[str, Any]:
    """Pool the latents of recorded runs.

    Returns
    -------
    dict
        ``precision``: of the latents that are ``called`` separated, the share that correlate above
        `RIGHT` with a true factor. ``recall``: of the ``right`` ones, which do so with a factor
        that has no twin, the share that are called separated. A share of nothing is NaN.
    """
    import pandas as pd

    latents = pd.concat(pd.DataFrame(json.loads(text)) for text in runs["separation"])
    good = latents.correlation > RIGHT
    called, right = good[latents.separated], latents.separated[good & ~latents.twin]
    found = {"precision": float(called.mean()), "recall": float(right.mean())}
    return found | {"called": len(called), "right": len(right)}
