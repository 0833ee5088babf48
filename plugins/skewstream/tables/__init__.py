"""Building blocks for methods that train on a whole table or chunk. Other plugins may import them."""

from skewstream.tables.encoding import Encoding, standardise_rows
from skewstream.tables.neighbours import nearest
from skewstream.tables.smote import smote_rows
from skewstream.tables.table import Table, find_smallest_indices, sample_without_replacement

__all__ = [
    "Encoding",
    "Table",
    "find_smallest_indices",
    "nearest",
    "sample_without_replacement",
    "smote_rows",
    "standardise_rows",
]
