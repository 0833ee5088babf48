"""Batch learners, which are fitted on a whole table, and the wrappers that run them on streams."""

from platform_core import Adapter, BatchLearner, Learner, Method, Transformer, hookimpl


@hookimpl
def register_learners() -> list[type[Method]]:
    from skewstream.learners.batch.classic import GaussianNB, Gbdt, Knn, Logistic, Mlp, RandomForest
    from skewstream.learners.batch.costs.boosting import AdaC1, AdaC2, AdaC3, AdaCost
    from skewstream.learners.batch.costs.cost_mlp import CostMlp
    from skewstream.learners.batch.costs.cost_tree import CostTree
    from skewstream.learners.batch.costs.wrappers import CostBayes, CostWeighting, MetaCost, ThresholdMoving
    from skewstream.learners.batch.ensembles.bagging import Bagging, EasyEnsemble, SmoteBagging, UnderBagging
    from skewstream.learners.batch.ensembles.balance_cascade import BalanceCascade
    from skewstream.learners.batch.ensembles.boosting import AdaBoost, RusBoost, SmoteBoost
    from skewstream.learners.batch.ensembles.hard_sampling import HardSampling
    from skewstream.learners.batch.ensembles.spe import SelfPacedEnsemble
    from skewstream.learners.batch.ensembles.stacking import Stacking
    from skewstream.learners.batch.hierarchical_decomposition import HierarchicalDecomposition
    from skewstream.learners.batch.kernels.boundary_alignment import BoundaryAlignment
    from skewstream.learners.batch.kernels.gsvm_ru import GsvmRu
    from skewstream.learners.batch.kernels.one_class import Ocsvm, RobustOcsvm
    from skewstream.learners.batch.kernels.proximal_svm import ProximalSvm
    from skewstream.learners.batch.kernels.svm import CostSvm, FuzzySvm, Svm
    from skewstream.learners.batch.labels.active import Cbal, MarginActive
    from skewstream.learners.batch.labels.co_training import CoTraining
    from skewstream.learners.batch.labels.s3vm import S3vm
    from skewstream.learners.batch.labels.semi_supervised import EmMixture, LabelSpreading, SelfTraining
    from skewstream.learners.batch.one_pass import OnePass
    from skewstream.learners.batch.pipeline import Pipeline, StreamPipeline
    from skewstream.learners.batch.sliding_window import SlidingWindow
    from skewstream.learners.batch.trees.decision_tree import DecisionTree

    return [
        *(SlidingWindow, OnePass, Pipeline, StreamPipeline, DecisionTree),
        *(Knn, Logistic, Mlp, GaussianNB, Gbdt, RandomForest),
        *(Bagging, UnderBagging, SmoteBagging, EasyEnsemble, AdaBoost, RusBoost, SmoteBoost),
        *(SelfPacedEnsemble, BalanceCascade, HardSampling, Stacking, HierarchicalDecomposition),
        *(CostWeighting, MetaCost, ThresholdMoving, CostBayes, CostTree, CostMlp),
        *(AdaC1, AdaC2, AdaC3, AdaCost),
        *(Svm, CostSvm, FuzzySvm, ProximalSvm, GsvmRu, BoundaryAlignment, Ocsvm, RobustOcsvm),
        *(MarginActive, Cbal, SelfTraining, EmMixture, LabelSpreading, CoTraining, S3vm),
    ]


@hookimpl
def register_transformers() -> list[type[Transformer]]:
    from skewstream.learners.batch.transformers.clustered import Cbo, Dsus
    from skewstream.learners.batch.transformers.searches import HoldoutBfe, WrapperSelect

    return [Cbo, Dsus, WrapperSelect, HoldoutBfe]


@hookimpl
def register_adapters() -> list[Adapter]:
    return [Adapter("learner", _adapt_learner)]


def _adapt_learner(learner: object) -> Method | None:
    """Wrap a batch learner as a stream learner, or the reverse. Return None for any other object.

    The registry calls this only if `learner` does not implement the required contract.
    """
    from skewstream.learners.batch.one_pass import OnePass
    from skewstream.learners.batch.pipeline import Pipeline, StreamPipeline
    from skewstream.learners.batch.sliding_window import SlidingWindow

    if isinstance(learner, Pipeline) and isinstance(learner.base, Learner):
        return StreamPipeline(steps=learner.steps, base=learner.base)
    if isinstance(learner, BatchLearner):
        return SlidingWindow(base=learner)
    return OnePass(base=learner) if isinstance(learner, Learner) else None
