"""Extends numba with objects that are not reference-counted, and with explicit vectors.

Only this package uses numba's internal modules. Algorithms need only what `skewstream.fast` exports.
"""
