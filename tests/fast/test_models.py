"""The `Model` contract, and the memory limit of trees."""

import numpy as np
import pytest

from platform_core import SkewstreamError, Unsupported
from skewstream.fast import CompiledLearner, Model, SubspaceModel, build_subspace_model
from skewstream.learners import HoeffdingTree
from support.rows import create_schema, generate_mixed_rows, start_learner


class FeatureVoteModel(Model):
    def _predict(self, x):
        self.votes[0] = x[0]
        self.votes[1] = x[len(x) - 1]

    def _learn(self, x, y, weight):
        pass


class MissingLearnModel(Model):
    def _predict(self, x):
        pass

    def _train_model(self, x, y, weight):
        pass


class WeightSumModel(SubspaceModel):
    seen: float

    def _predict(self, x):
        pass

    def _learn(self, x, y, weight):
        self.seen += weight


def make_learner_class(model):
    return type("Mine", (CompiledLearner,), {"build": lambda self, schema, rng: model(schema)})


def test_a_row_can_be_indexed():
    assert start_learner(make_learner_class(FeatureVoteModel), create_schema(3)).predict_proba_one(
        [1, 9, 3]
    ).tolist() == [0.25, 0.75]


def test_negative_votes_raise_an_error():
    with pytest.raises(SkewstreamError, match="mine gave a negative vote"):
        start_learner(make_learner_class(FeatureVoteModel), create_schema(2)).predict_proba(
            np.array([[-1.0, -2.0]])
        )


def test_a_model_without_learn_is_rejected():
    with pytest.raises(SkewstreamError, match="MissingLearnModel must define _learn"):
        start_learner(make_learner_class(MissingLearnModel), create_schema(2))


@pytest.mark.parametrize("spec", ["c_smote", "vfc_smote", "oob(base=c_smote)"])
def test_a_binary_model_is_not_built_for_a_multiclass_stream(spec):
    with pytest.raises(Unsupported, match="smote takes two classes only; this stream has 3"):
        start_learner(spec, create_schema(2, n_classes=3))


def test_the_default_reset_keeps_the_visible_features():
    model = build_subspace_model(
        make_learner_class(WeightSumModel)(), create_schema(3), np.random.default_rng(0)
    )
    model.visible[1] = False
    model.seen = 5
    model.reset()
    assert (model.visible.tolist(), model.seen) == ([True, False, True], 0)


def test_a_huge_memory_limit_does_not_change_tree_size():
    schema, X, y = generate_mixed_rows(5000)
    sizes = []
    for limit in (256, 1e30):
        learner = start_learner(
            "hoeffding_tree", schema, max_megabytes=limit, grace_period=10, tie_threshold=1
        )
        learner.learn(X, y)
        sizes.append(learner.size_bytes())
    assert sizes[0] == sizes[1]


def test_a_tree_at_its_memory_limit_ignores_a_new_category():
    rng = np.random.default_rng(0)
    learner = start_learner(
        "hoeffding_tree(leaf_prediction='naive_bayes')", create_schema(0, (9999,)), max_megabytes=0.01
    )
    learner.learn(rng.integers(1000, size=(250, 1)), rng.integers(2, size=250))
    learner.learn_one([5000], 1)
    learnt_value_proba = learner.predict_proba_one([5000])
    np.testing.assert_allclose(learnt_value_proba, learner.predict_proba_one([5001]))


def test_a_built_in_can_be_imported_by_its_class_name():
    assert HoeffdingTree(grace_period=50).spec == "hoeffding_tree(grace_period=50.0)"
