"""General-purpose classifiers from scikit-learn."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from skewstream.bridges.sklearn_learners import SklearnLearner
from skewstream.learners.batch.trees.decision_tree import MaxDepth
from skewstream.tables import Table
from skewstream.tables.neighbours import limit_neighbour_count
from skewstream.tables.parameters import BatchEnsembleSize, ErrorPenalty, NearestNeighbourCount

BASE_LEARNERS = "batch learners and ensembles: base learners"
PLAIN_ENSEMBLES = "batch learners and ensembles: plain ensembles"
HiddenUnitCount = Annotated[int, Field(ge=1, le=10_000, description="Number of units in the hidden layer.")]
MaxEpochs = Annotated[int, Field(ge=1, description="Maximum number of passes over the training rows.")]
BatchLearningRate = Annotated[float, Field(gt=0, description="Learning rate.")]


class Knn(SklearnLearner):
    """k-nearest neighbours: a vote among the `k` nearest training rows."""

    family = BASE_LEARNERS
    paper = "Cover & Hart (1967)"

    k: NearestNeighbourCount = 5

    def build(self, table: Table) -> Any:
        from sklearn.neighbors import KNeighborsClassifier

        return KNeighborsClassifier(limit_neighbour_count(self.k, len(table)))


class Logistic(SklearnLearner):
    """Logistic regression: the log-odds are linear in the features."""

    family = BASE_LEARNERS
    paper = "Cox (1958)"

    penalty: ErrorPenalty = 1.0

    def build(self, table: Table) -> Any:
        from sklearn.linear_model import LogisticRegression

        return LogisticRegression(C=self.penalty, max_iter=500)


class Mlp(SklearnLearner):
    """Multilayer perceptron: a feed-forward network with one hidden layer."""

    family = BASE_LEARNERS
    paper = "Rumelhart, Hinton & Williams (1986)"

    hidden: HiddenUnitCount = 32
    epochs: MaxEpochs = 200
    rate: BatchLearningRate = 0.01

    def build(self, table: Table) -> Any:
        from sklearn.neural_network import MLPClassifier

        return MLPClassifier((self.hidden,), max_iter=self.epochs, learning_rate_init=self.rate)


class GaussianNB(SklearnLearner):
    """Batch Gaussian naive Bayes: within each class, features are independent and normally distributed."""

    name = "gaussian_nb"
    family = BASE_LEARNERS
    paper = "John & Langley (1995)"

    smoothing: Annotated[
        float, Field(gt=0, description="Fraction of the largest variance that is added to all variances.")
    ] = 1e-9

    def build(self, table: Table) -> Any:
        from sklearn import naive_bayes

        return naive_bayes.GaussianNB(var_smoothing=self.smoothing)

    def _fit(self, table: Table) -> None:
        super()._fit(table)
        # A class with variance 0 would have likelihood 0 for any value that it lacks in training. With this
        # variance floor the likelihood is about 1 / len(table), as with Laplace smoothing.
        points = self.encoding.encode(table.X)
        low = points.min(axis=0)
        high = points.max(axis=0)
        is_two_valued = ((points == low) | (points == high)).all(axis=0)
        is_constant_in_class = self.model.var_ <= 2 * self.model.epsilon_
        variance_floors = np.where(
            is_two_valued & (high > low),
            np.square(high - low) / (2 * np.log(len(table))),
            is_constant_in_class,  # such a class takes the variance of the standardised column, 1
        )
        self.model.var_ = np.maximum(self.model.var_, variance_floors)


class Gbdt(SklearnLearner):
    """Gradient-boosted decision trees: each tree is fitted to the gradient of the current loss."""

    family = PLAIN_ENSEMBLES
    paper = "Friedman (2001)"

    n_members: BatchEnsembleSize = 100
    max_depth: MaxDepth = 3
    rate: BatchLearningRate = 0.1

    def build(self, table: Table) -> Any:
        from sklearn.ensemble import GradientBoostingClassifier

        return GradientBoostingClassifier(
            n_estimators=self.n_members, max_depth=self.max_depth, learning_rate=self.rate
        )


class RandomForest(SklearnLearner):
    """Random forest: bagged trees that consider a random subset of the features at each split."""

    family = PLAIN_ENSEMBLES
    paper = "Breiman (2001)"

    n_members: BatchEnsembleSize = 100
    max_depth: MaxDepth = None

    def build(self, table: Table) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(self.n_members, max_depth=self.max_depth)
