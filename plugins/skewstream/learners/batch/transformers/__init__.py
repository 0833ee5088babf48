"""Transformers that fit a batch learner."""
