"""Wrappers that adapt any learner to concept drift."""

from platform_core import Learner, hookimpl


@hookimpl
def register_learners() -> list[type[Learner]]:
    from skewstream.learners.drift_handling.drift_retrain import DriftRetrain
    from skewstream.learners.drift_handling.model_repository import ModelRepository
    from skewstream.learners.drift_handling.online_tuning import OnlineTuning

    return [
        DriftRetrain,
        ModelRepository,
        OnlineTuning,
    ]
