"""Users' files in, and spreadsheets out.

`formats` finds a file's cells, and `tables` gives each column the type that its role calls for.
What a number or a date is, and what the rows mean, is decided in `mechsparse.inputs`, as it is for
any DataFrame.
"""

from mechsparse.files.formats import read_npz
from mechsparse.files.output import graph_csv, latents_csv
from mechsparse.files.tables import Table, read_h5ad, read_observations, read_table
from mechsparse.inputs.names import Roles

__all__ = [
    "Roles",
    "Table",
    "graph_csv",
    "latents_csv",
    "read_h5ad",
    "read_npz",
    "read_observations",
    "read_table",
]
