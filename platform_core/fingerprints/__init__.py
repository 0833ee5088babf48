"""Digests of objects and of the code that they reference: the cache keys of runs and compiled code."""
