"""Runs experiments: jobs, evaluation, scoring, and the executors with their worker processes."""
