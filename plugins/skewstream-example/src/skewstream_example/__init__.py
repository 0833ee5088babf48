"""Registers the plugin's components. The entry point in pyproject.toml names this module."""

from platform_core import Detector, Learner, Metric, Reporter, Stream, hookimpl
from skewstream_example.detector import ErrorGap
from skewstream_example.generator import Orbit
from skewstream_example.learner import FadingCentroids
from skewstream_example.metric import WorstRecall
from skewstream_example.reporter import Podium


@hookimpl
def register_generators() -> list[type[Stream]]:
    return [Orbit]


@hookimpl
def register_learners() -> list[type[Learner]]:
    return [FadingCentroids]


@hookimpl
def register_detectors() -> list[type[Detector]]:
    return [ErrorGap]


@hookimpl
def register_metrics() -> list[type[Metric]]:
    return [WorstRecall]


@hookimpl
def register_reporters() -> list[type[Reporter]]:
    return [Podium]
