"""The estimator, in the manner of scikit-learn, and how a saved one is opened."""

from mechsparse.estimator.interface import MechanismSparsity, load
from mechsparse.estimator.overfitting import OVERFITTING_LIMIT
from mechsparse.estimator.separation import MOST_LEEWAY

__all__ = ["MOST_LEEWAY", "OVERFITTING_LIMIT", "MechanismSparsity", "load"]
