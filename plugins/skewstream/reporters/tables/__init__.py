"""Reporters that produce tables."""
