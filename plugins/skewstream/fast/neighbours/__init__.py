"""Exact nearest-neighbour search over a sliding pool of instances, and SMOTE on it."""
