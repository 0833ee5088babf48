"""Wrappers that calibrate any learner's probabilities, or set its decision threshold."""

from platform_core import Learner, hookimpl


@hookimpl
def register_learners() -> list[type[Learner]]:
    from skewstream.learners.operating_points.calibrated import Calibrated
    from skewstream.learners.operating_points.thresholded import Thresholded

    return [Calibrated, Thresholded]
