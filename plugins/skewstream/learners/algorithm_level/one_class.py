"""One-class classifiers built on river's anomaly detectors."""

import math
from typing import Annotated, Any, cast

import numpy as np
from pydantic import Field

from platform_core import Capabilities, Floats, InvarianceExemptions, Schema, record_fallback
from skewstream.bridges.river.models import RiverProviderMixin, clone_with_seeds
from skewstream.fast.learner import CompiledLearner, build_models, model_of
from skewstream.fast.linear import Encoder
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import Matrix, interpreted, virtual
from skewstream.fast.votes import copy, fill
from skewstream.learners.wrapping import StepSize, to_binary_schema
from skewstream.tables.encoding import MAX_CATEGORIES

_HALF_RANGE = 3.0
"""The trees split each numeric feature within this many standard deviations of its mean."""
_SVM_WARM_UP = 10
"""The number of instances needed to estimate feature scales, without which every row scores as typical."""
_MAJORITY_RATIO = 1.5
"""Another class becomes the target once it is this many times as frequent, so a near tie causes no reset."""


class OneClassModel(Model):
    """A data description of one class. Subclasses implement `_score_row` and `_learn_row`.

    Both read the encoded row from `encoder`.
    """

    encoder: Encoder
    scores: Floats
    """A ring buffer of the latest scores on the target class, each computed before learning the row."""
    n_scored: int
    warm_up: int
    target: int
    outlier_share: float

    def __init__(self, settings: OneClassLearner, detector: Any, encoder: Encoder, schema: Schema) -> None:
        super().__init__(schema)
        self.detector = detector
        self.encoder = encoder
        self.scores = np.zeros(settings.n_scores)
        self.target = settings.target or 0
        self.outlier_share = settings.outlier_share

    def _predict(self, x: Row) -> None:
        self.votes[self.target] = self.compute_typicality(x) if self.n_scored else 1.0
        self.votes[1 - self.target] = self.outlier_share

    def _learn(self, x: Row, y: int, weight: float) -> None:
        if self.n_scored == 0:
            self._record_warm_up_row()
        if y == self.target:
            self.encoder.learn(x.values)
            self.encoder.encode_row(x.values)
            if self.warm_up:
                self.warm_up -= 1
            else:
                self.scores[self.n_scored % len(self.scores)] = self._score_row()
                self.n_scored += 1
            self._learn_row(x)

    @interpreted
    def _record_warm_up_row(self) -> None:
        record_fallback("warm_up_rows")

    def compute_typicality(self, x: Row) -> float:
        """Return the fraction of the stored scores that are below the score of `x`; ties count half."""
        count = min(self.n_scored, len(self.scores))
        rank = 0.0
        self.encoder.encode_row(x.values)
        score = self._score_row() if count else 0.0
        for index in range(count):
            rank += (self.scores[index] < score) + 0.5 * (self.scores[index] == score)
        return rank / (count + 1)

    @virtual
    def _score_row(self) -> float:
        """Return the score of the encoded row; higher means more typical of the target class."""
        return 0.0

    @virtual
    def _learn_row(self, x: Row) -> None:
        """Learn `x`, which is already encoded."""


class HalfSpaceTreesModel(OneClassModel):
    """Half-space trees on the non-constant features, rebuilt after a window in which more features vary."""

    window_rows: Matrix
    row_count: int
    varying_count: int
    """The number of non-constant features when the trees were built; 0 until then."""

    def _score_row(self) -> float:
        return -self._compute_anomaly_score()

    @interpreted
    def _compute_anomaly_score(self) -> float:
        return float(self.detector.score_one(self._build_feature_dict()))

    def _learn_row(self, x: Row) -> None:
        if self.varying_count:
            self._train_trees()
        copy(self.window_rows[self.row_count], x.values)
        self.row_count += 1
        if self.row_count == len(self.window_rows):
            self.row_count = 0
            self._rebuild_if_more_features_vary()

    @interpreted
    def _train_trees(self) -> None:
        self.detector.learn_one(self._build_feature_dict())

    @interpreted
    def _rebuild_if_more_features_vary(self) -> None:
        varying_count = int(np.count_nonzero(self.encoder.squared_deviations))
        if varying_count <= self.varying_count:
            return
        self.detector = self.detector.clone({"limits": _compute_split_limits(self.encoder)})
        for values in self.window_rows:
            self.encoder.encode_row(values)
            self._train_trees()
        self.varying_count = varying_count
        self.n_scored = 0  # the old trees' scores are on another scale

    @interpreted
    def _build_feature_dict(self) -> dict[int, float]:
        encoder = self.encoder
        return dict(enumerate(np.bincount(encoder.input_indices, encoder.values, encoder.n_inputs).tolist()))


def _compute_split_limits(encoder: Encoder) -> dict[int, tuple[float, float]]:
    """Return the split interval of each input. river draws an input in proportion to its interval's width."""
    limits: dict[int, tuple[float, float]] = {}
    for j, first_input in enumerate(encoder.first_inputs.tolist()):
        if encoder.squared_deviations[j] == 0:
            interval = (0.0, 0.0)
        elif encoder.cardinalities[j]:
            interval = (0.0, 1.0)
        elif encoder.is_binary[j]:  # between the two values, and narrow if one is rare
            high_share = float(encoder.means[j] - encoder.lows[j]) / encoder.compute_scale(j)
            half_width = _HALF_RANGE * high_share * (1 - high_share)
            interval = (-min(half_width, high_share), min(half_width, 1 - high_share))
        else:
            interval = (-_HALF_RANGE, _HALF_RANGE)
        limits |= dict.fromkeys(range(first_input, first_input + encoder.widths[j]), interval)
    return limits


class OneClassSvmModel(OneClassModel):
    """river's linear one-class SVM on random Fourier features (Rahimi & Recht 2007) of an RBF kernel."""

    frequencies: Matrix
    adapts_gamma: bool
    """Whether `frequencies` are for a gamma of 1, which is then divided by the features' total variance."""
    angles: Floats
    fourier_features: Floats
    """The random Fourier features: the scaled cosine and sine of each of `angles`."""
    unit_weights: Floats
    """The SVM's weights at unit norm. The raw norm grows, which would rank new scores above old ones."""

    def _score_row(self) -> float:
        self._compute_fourier_features()
        score = 0.0
        for k in range(len(self.fourier_features)):
            score += self.unit_weights[k] * self.fourier_features[k]
        return score

    def _learn_row(self, x: Row) -> None:
        self._compute_fourier_features()
        self._train_svm()

    @interpreted
    def _train_svm(self) -> None:
        self.detector.learn_one(dict(enumerate(self.fourier_features.tolist())))
        weights = np.fromiter(self.detector.weights.values(), np.float64)
        self.unit_weights[:] = weights / (math.sqrt(weights @ weights) or 1.0)

    def _compute_fourier_features(self) -> None:
        angles = self.angles
        fourier_features = self.fourier_features
        encoder = self.encoder
        fill(angles, 0.0)
        input_scale = 1 / math.sqrt(encoder.compute_total_variance()) if self.adapts_gamma else 1.0
        for j in range(len(encoder.values)):
            frequencies = self.frequencies[encoder.input_indices[j]]
            value = encoder.values[j] * input_scale
            for k in range(len(angles)):
                angles[k] += frequencies[k] * value
        amplitude = 1 / math.sqrt(len(angles))
        for k in range(len(angles)):
            fourier_features[2 * k] = amplitude * math.cos(angles[k])
            fourier_features[2 * k + 1] = amplitude * math.sin(angles[k])


class MajorityDescriptionModel(Model):
    """A description of the majority class so far, which is reset when another class overtakes it."""

    description: OneClassModel
    class_counts: Floats

    def __init__(self, settings: OneClassLearner, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        self.description = cast(OneClassModel, model_of(settings.clone(target=0), schema, rng))
        self.class_counts = np.zeros(2)

    def _predict(self, x: Row) -> None:
        copy(self.votes, self.description.votes_for(x))

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.class_counts[y] += 1
        target_count = self.class_counts[self.description.target]
        if self.class_counts[y] > _MAJORITY_RATIO * target_count:
            if target_count:
                self.description.reset()
            self.description.target = y
        self.description.learn(x, y, weight)


class OneClassLearner(RiverProviderMixin, CompiledLearner):
    """Base class of the learners that model one class and assign its outliers to the other class."""

    capabilities = Capabilities(multiclass=False, weights=False)
    invariance_exemptions = InvarianceExemptions(
        many_features="A model of one class cannot tell informative features from noise, and among hundreds "
        "of independent features all rows are about equally typical."
    )

    target: Annotated[
        int | None,
        Field(ge=0, le=1, description="The index of the class to model; by default the majority class."),
    ] = None
    outlier_share: Annotated[
        float,
        Field(
            gt=0,
            lt=1,
            description="The approximate fraction of the target class that is classified as outliers.",
        ),
    ] = 0.1
    n_scores: Annotated[
        int,
        Field(
            ge=1,
            le=100_000,
            description="The number of most recent scores among which a new score is ranked.",
        ),
    ] = 200

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        if self.target is None:
            return MajorityDescriptionModel(self, schema, rng)
        return self.build_description(schema, rng)

    def build_description(self, schema: Schema, rng: np.random.Generator) -> OneClassModel:
        """Return an untrained model of the class `target`."""
        raise NotImplementedError


class StreamOcsvm(OneClassLearner):
    """An online one-class SVM with an RBF kernel, which assigns outliers of one class to the other."""

    family = "algorithm level: one-class"
    paper = "Krawczyk & Woźniak (2015)"
    provider = "river.anomaly.OneClassSVM"

    nu: Annotated[
        float, Field(gt=0, lt=1, description="The upper bound ν on the SVM's fraction of training errors.")
    ] = 0.5
    gamma: Annotated[
        float | None,
        Field(
            gt=0, description="The RBF kernel coefficient; by default 1 over the features' total variance."
        ),
    ] = None
    n_frequencies: Annotated[
        int,
        Field(
            ge=1,
            le=10_000,
            description="The number of random Fourier frequencies that approximate the kernel.",
        ),
    ] = 32
    step_size: StepSize = 0.01

    def build_description(self, schema: Schema, rng: np.random.Generator) -> OneClassModel:
        from river.optim import SGD

        detector = self.create_river_model(
            nu=self.nu, optimizer=SGD(self.step_size), intercept_lr=self.step_size
        )
        model = OneClassSvmModel(self, detector, Encoder(schema, True, detects_binary=True), schema)
        model.adapts_gamma = self.gamma is None
        frequency_deviation = math.sqrt(2 * (self.gamma or 1.0))
        model.frequencies = rng.normal(0, frequency_deviation, (model.encoder.n_inputs, self.n_frequencies))
        model.unit_weights = np.zeros(2 * self.n_frequencies)
        model.fourier_features = np.zeros(2 * self.n_frequencies)
        model.angles = np.zeros(self.n_frequencies)
        model.warm_up = _SVM_WARM_UP
        return model


class HalfSpaceTrees(OneClassLearner):
    """Half-space trees: estimate one class's mass, and assign low-mass regions to the other class."""

    family = "algorithm level: anomaly detection"
    paper = "Tan, Ting & Liu (2011)"
    provider = "river.anomaly.HalfSpaceTrees"

    n_trees: Annotated[int, Field(ge=1, le=1000, description="The number of trees.")] = 10
    height: Annotated[int, Field(ge=1, le=15, description="The height of each tree.")] = 8
    window: Annotated[
        int, Field(ge=1, description="The number of instances from which each mass profile is computed.")
    ] = 250

    def build_description(self, schema: Schema, rng: np.random.Generator) -> OneClassModel:
        encoder = Encoder(schema, True, MAX_CATEGORIES, detects_binary=True)
        trees = self.create_river_model(n_trees=self.n_trees, height=self.height, window_size=self.window)
        model = HalfSpaceTreesModel(self, clone_with_seeds(trees, rng), encoder, schema)
        model.window_rows = np.zeros((self.window, schema.n_features))
        model.warm_up = self.window
        return model


class OneClassDecompositionModel(Model):
    """The state of `OneClassDecomposition`."""

    members: list[OneClassModel]

    def __init__(self, settings: OneClassDecomposition, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        members = build_models(settings.base.clone(target=0), schema.n_classes, to_binary_schema(schema), rng)
        self.members = cast(list[OneClassModel], members)

    def _predict(self, x: Row) -> None:
        for c in range(len(self.votes)):
            self.votes[c] = self.members[c].compute_typicality(x)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        self.members[y].learn(x, self.members[y].target, weight)


class OneClassDecomposition(CompiledLearner):
    """A reconstruction of one-class decomposition: predicts the class whose model ranks a row highest."""

    family = "algorithm level: one-class"
    paper = "Krawczyk et al. (2018)"
    capabilities = Capabilities(weights=False)

    base: Annotated[OneClassLearner, Field(description="The one-class learner for each class.")] = (
        StreamOcsvm()
    )

    def check(self, schema: Schema) -> None:
        super().check(to_binary_schema(schema))

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return OneClassDecompositionModel(self, schema, rng)
