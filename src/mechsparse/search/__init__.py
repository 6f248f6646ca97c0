"""Our additions to the poster's method: a linear start, a search for the sparsest basis, a
ranking of edges and a choice of budget. They happen between the steps, as `events`.
"""

from mechsparse.search.basis import sparsest_basis
from mechsparse.search.budget import choose_budget
from mechsparse.search.ranking import cut_to_budget, edge_values

__all__ = ["choose_budget", "cut_to_budget", "edge_values", "sparsest_basis"]
