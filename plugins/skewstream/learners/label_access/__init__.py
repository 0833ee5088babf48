"""Active and semi-supervised learners, for streams with few or costly labels."""

from platform_core import Learner, hookimpl


@hookimpl
def register_learners() -> list[type[Learner]]:
    from skewstream.learners.label_access.abstaining_ensemble import AbstainingEnsemble
    from skewstream.learners.label_access.calmid import CALMID
    from skewstream.learners.label_access.cluster_label import ClusterLabel
    from skewstream.learners.label_access.entropy_sampler import EntropySampler
    from skewstream.learners.label_access.micfoal import MICFOAL
    from skewstream.learners.label_access.self_training import StreamSelfTraining
    from skewstream.learners.label_access.variable_uncertainty import VariableUncertainty

    return [
        CALMID,
        MICFOAL,
        AbstainingEnsemble,
        ClusterLabel,
        EntropySampler,
        StreamSelfTraining,
        VariableUncertainty,
    ]
