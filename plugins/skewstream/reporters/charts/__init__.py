"""Reporters that produce charts, and their shared style."""
