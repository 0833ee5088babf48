"""Wrappers that resample the stream for any learner."""

from platform_core import Learner, Transformer, hookimpl


@hookimpl
def register_learners() -> list[type[Learner]]:
    from skewstream.learners.data_level.blind import StreamHybrid, StreamRos, StreamRus
    from skewstream.learners.data_level.c_smote import CSmote
    from skewstream.learners.data_level.dynamic_embedding import DynamicEmbedding
    from skewstream.learners.data_level.irl import IRL
    from skewstream.learners.data_level.one_vs_one import OneVsOne
    from skewstream.learners.data_level.safe_sampling import Iosds, Sre
    from skewstream.learners.data_level.vfc_smote import VfcSmote
    from skewstream.learners.data_level.window_smote import WindowSmote

    return [
        CSmote,
        IRL,
        VfcSmote,
        *(StreamHybrid, StreamRos, StreamRus),
        DynamicEmbedding,
        OneVsOne,
        *(Iosds, Sre),
        WindowSmote,
    ]


@hookimpl
def register_transformers() -> list[type[Transformer]]:
    from skewstream.learners.data_level.safe_sampling import SafeRos, SafeRus

    return [SafeRos, SafeRus]
