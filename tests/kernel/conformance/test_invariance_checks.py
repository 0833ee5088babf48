"""Each invariance check warns about a learner with the matching fault, and about no other."""

from dataclasses import fields

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score, recall_score
from typer.testing import CliRunner

from platform_core import BatchLearner, Capabilities, InvarianceExemptions, Learner, SpecError
from platform_core.conformance import assert_conforms, check, check_invariances
from platform_core.conformance.invariances import InvarianceChecks, compute_scores
from platform_core.registry import Registry, get_default_registry
from skewstream.cli import app

REGISTRY = Registry()


class GaussianBayes(BatchLearner):
    """Naive Bayes with every invariance. Each subclass breaks one."""

    capabilities = Capabilities(weights=False)

    def start(self, schema, rng):
        self.class_count = schema.n_classes

    def fit(self, X, y, weights=None):
        self.features = self.select_features(X)
        X = np.ma.masked_invalid(X[:, self.features])
        by_class = [X[y == label] for label in range(self.class_count)]
        self.priors = self.estimate_priors(y)
        self.means = np.ma.stack([rows.mean(axis=0) for rows in by_class]).filled(np.nan)
        variances = np.ma.stack([rows.var(axis=0) for rows in by_class]).filled(np.nan)
        self.variances = np.maximum(variances, self.compute_min_variances(X))

    def select_features(self, X):
        return np.flatnonzero(np.nanmax(X, axis=0) > np.nanmin(X, axis=0))

    def estimate_priors(self, y):
        return np.bincount(y, minlength=self.class_count) + 1.0

    def compute_min_variances(self, X):
        return (0.1 * X.ptp(axis=0).filled(1.0)) ** 2

    def sum_log_densities(self, log_densities):
        return np.nan_to_num(log_densities - log_densities.mean(axis=1, keepdims=True)).sum(axis=2)

    def predict_proba(self, X):
        squares = (X[:, None, self.features] - self.means) ** 2
        scores = self.sum_log_densities(-(squares / self.variances + np.log(self.variances)) / 2)
        votes = self.priors * np.exp(scores - scores.max(axis=1, keepdims=True))
        return votes / votes.sum(axis=1, keepdims=True)


class AbsoluteEpsilon(GaussianBayes):
    def compute_min_variances(self, X):
        return np.maximum(super().compute_min_variances(X), 1e-3)


class SkipsLastTwoFeatures(GaussianBayes):
    def select_features(self, X):
        return super().select_features(X[:, :-2])


class CountsConstantFeatures(GaussianBayes):
    def fit(self, X, y, weights=None):
        super().fit(X, y)
        self.variances *= 1 + (np.ptp(X, axis=0) == 0).sum() // 8 * 10 * (X.shape[1] < 20)


class BoostsSecondClass(GaussianBayes):
    def estimate_priors(self, y):
        return super().estimate_priors(y) * [1, 20]


class MultipliesDensities(GaussianBayes):
    def sum_log_densities(self, log_densities):
        return np.log(np.nanprod(np.exp(log_densities), axis=2) + 1e-300)


class TinyVarianceFloor(GaussianBayes):
    def compute_min_variances(self, X):
        return 1e-9 * super().compute_min_variances(X)


class ZeroDensityIfUnobserved(GaussianBayes):
    def sum_log_densities(self, log_densities):
        return super().sum_log_densities(log_densities) - 1e6 * np.isnan(self.means).sum(axis=1)


class FitsOnce(Learner):
    """A stream learner that fits `base` on the first 400 rows of a block."""

    base: BatchLearner

    def start(self, schema, rng):
        self.base.start(schema, rng)

    def test_then_train(self, X, y):
        self.base.fit(X[:400], y[:400])
        return self.base.predict_proba(X)


FAULTY_LEARNERS = {
    "feature_scale": AbsoluteEpsilon,
    "feature_order": SkipsLastTwoFeatures,
    "constant_features": CountsConstantFeatures,
    "class_order": BoostsSecondClass,
    "many_features": MultipliesDensities,
    "sparse_features": TinyVarianceFloor,
    "feature_missing_for_class": ZeroDensityIfUnobserved,
}
batch_and_stream = pytest.mark.parametrize(
    "wrap", [lambda base: base, lambda base: FitsOnce(base=base)], ids=["batch", "stream"]
)


def get_statuses(learner):
    return {outcome.check: outcome.status for outcome in check_invariances(learner, REGISTRY).outcomes}


def test_every_invariance_has_a_check_an_exemption_and_a_faulty_learner():
    declared = [field.name for field in fields(InvarianceExemptions)]
    assert declared == list(InvarianceChecks.list_checks()) == list(FAULTY_LEARNERS)


@batch_and_stream
def test_an_invariant_learner_passes_every_check(wrap):
    assert get_statuses(wrap(GaussianBayes())) == dict.fromkeys(FAULTY_LEARNERS, "passed")


@batch_and_stream
@pytest.mark.parametrize("invariance", FAULTY_LEARNERS)
def test_a_fault_gives_one_warning_with_scores_and_advice(invariance, wrap):
    report = check_invariances(wrap(FAULTY_LEARNERS[invariance]()), REGISTRY)
    assert [warning.check for warning in report.warnings] == [invariance], report
    assert "Kappa 0." in report.warnings[0].message and "G-mean" in report.warnings[0].message
    assert report.warnings[0].advice
    assert report.passed


def test_the_tolerance_grows_with_the_spread_between_seeds():
    class RandomPrior(GaussianBayes):
        def start(self, schema, rng):
            super().start(schema, rng)
            self.rng = rng

        def estimate_priors(self, y):
            # The draw depends on the class order, but its distribution does not.
            return super().estimate_priors(y) * np.exp(self.rng.normal(0, 2, 2))

    outcome = check_invariances(RandomPrior(), REGISTRY).outcomes[3]
    assert (outcome.check, outcome.status) == ("class_order", "passed")
    assert "tolerance 0.05" not in outcome.message


def test_a_learner_that_learns_nothing_is_skipped_not_passed():
    class Majority(GaussianBayes):
        def select_features(self, X):
            return np.arange(0)

    assert set(get_statuses(Majority()).values()) == {"skipped"}


def test_a_declared_limit_skips_the_check():
    class Complete(ZeroDensityIfUnobserved):
        capabilities = Capabilities(missing_values=False)

    assert get_statuses(Complete())["feature_missing_for_class"] == "skipped"


@pytest.mark.parametrize("error_type", [IndexError, MemoryError, ZeroDivisionError])
def test_an_exception_in_an_advisory_check_fails_without_advice(error_type):
    class RejectsWideData(GaussianBayes):
        def select_features(self, X):
            if X.shape[1] > 100:
                raise error_type("too wide")
            return super().select_features(X)

    (failure,) = check_invariances(RejectsWideData(), REGISTRY).failures
    assert failure.check == "many_features" and f"{error_type.__name__}: too wide" in failure.message
    assert not failure.advice
    with pytest.raises(AssertionError, match=r"FAILED  many_features.*test_invariance_checks.py"):
        assert_conforms(RejectsWideData)


class ExemptFromScale(AbsoluteEpsilon):
    invariance_exemptions = InvarianceExemptions(feature_scale="It expects metres.")


def test_an_exemption_skips_only_its_check_and_gives_the_reason():
    outcomes = check_invariances(ExemptFromScale(), REGISTRY).outcomes
    assert [outcome.status for outcome in outcomes] == ["skipped"] + ["passed"] * 6
    assert "It expects metres." in outcomes[0].message


def test_a_wrapper_inherits_the_exemptions_of_the_base_that_it_is_given():
    class Wrapper(Learner):
        members: list[Learner] = [FitsOnce(base=ExemptFromScale())]

    expected = {"feature_scale": "fits_once: exempt_from_scale: It expects metres."}
    assert Wrapper.collect_invariance_exemptions() == expected
    assert Wrapper.collect_invariance_exemptions({"members": [FitsOnce(base=GaussianBayes())]}) == {}
    assert get_statuses(FitsOnce(base=ExemptFromScale()))["feature_scale"] == "skipped"


@pytest.fixture
def registered(monkeypatch):
    """Makes the front ends and the checks find the toy learners by name."""
    registry = Registry()
    registry.register(AbsoluteEpsilon)
    registry.register(ExemptFromScale)
    monkeypatch.setattr(Registry, "load_entry_points", lambda self: registry)
    monkeypatch.setattr(get_default_registry(), "__dict__", vars(registry))


def test_the_command_prints_a_warning_and_does_not_fail(registered):
    result = CliRunner().invoke(app, ["check", "absolute_epsilon"])
    assert result.exit_code == 0
    assert "WARNING feature_scale: Kappa" in result.output
    assert_conforms(AbsoluteEpsilon)


def test_describe_prints_the_exemption(registered):
    result = CliRunner().invoke(app, ["describe", "exempt_from_scale"])
    assert "Exempt from feature_scale: It expects metres." in result.output


def test_a_learner_that_fails_a_mandatory_check_gets_no_advisory_ones():
    class Unnormalised(GaussianBayes):
        def predict_proba(self, X):
            return 2 * super().predict_proba(X)

    assert not {outcome.check for outcome in check(Unnormalised, REGISTRY).outcomes} & set(FAULTY_LEARNERS)


def test_only_learners_have_invariances():
    with pytest.raises(SpecError, match="apply to learners, got the metric kappa"):
        check_invariances("kappa")


def test_the_scores_equal_those_of_scikit_learn():
    rng = np.random.default_rng(0)
    y = rng.choice(3, 500, p=[0.7, 0.2, 0.1])
    predicted = np.where(rng.random(500) < 0.6, y, rng.integers(3, size=500))
    g_mean = recall_score(y, predicted, average=None).prod() ** (1 / 3)
    assert compute_scores(y, predicted, 3) == pytest.approx([cohen_kappa_score(y, predicted), g_mean])
