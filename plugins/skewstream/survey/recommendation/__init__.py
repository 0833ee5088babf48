"""Recommends learners for a stream from their results on similar benchmarks."""
