"""Adapters between Skewstream components and river, scikit-learn and imbalanced-learn."""
