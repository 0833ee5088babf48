"""The notebook front end: it edits an `Experiment`, runs it as a `Study`, and displays the results."""

from skewstream.studio.app import Studio

__all__ = ["Studio"]
