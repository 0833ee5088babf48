"""Fallbacks, NaN votes and warnings inside a learner are counted in the run's facts."""

import numpy as np
import pytest
from imblearn.over_sampling import ADASYN
from numpy.testing import assert_allclose
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB

import skewstream as ss
from platform_core import record_fallback
from platform_core.fallbacks import collect_fallbacks
from skewstream import estimators
from skewstream.learners.batch.ensembles.boosting import AdaBoost
from skewstream.tables import learner as table_learner
from support.chunks import make_chunk, start_stream_learner, train_on_chunks
from support.in_process import run_in_process
from support.tables import InMemoryTableStream, fit_learner, make_blob_table, make_table, resample_table


class NanClassifier(DummyClassifier):
    def predict_proba(self, X):
        return np.full((len(X), 2), np.nan)


def get_facts(learner, table, **settings):
    [run] = run_in_process([InMemoryTableStream(table=table).to_frame()], [learner], **settings).runs
    assert run.status == "ok", run.error
    return run.facts


def test_gaussian_nb_matches_naive_bayes_on_agrawal():
    traces = [ss.test_then_train(source, "agrawal(length=1500)") for source in (GaussianNB(), "naive_bayes")]
    actual, expected = (roc_auc_score(trace.y, trace.proba[:, 1]) for trace in traces)
    assert actual == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("estimator", [GaussianNB(var_smoothing=1e-3), OneVsRestClassifier(GaussianNB())])
def test_incremental_gaussian_nb_matches_batch_fit(estimator):
    clean = make_blob_table((60, 20))
    table = make_table(np.c_[clean.X, clean.X[:, 1] * (clean.y == 0)], clean.y)  # constant in class 1
    learner = start_stream_learner(estimator, table)
    with collect_fallbacks({}) as counts:
        proba = learner.test_then_train(table.X, table.y)
    assert np.isfinite(proba).all()
    assert "nan_votes" not in counts
    expected = estimator.fit(table.X, table.y).predict_proba(table.X)
    assert_allclose(learner.predict_proba(table.X), expected, atol=1e-6)


def test_nan_votes_are_counted_for_learner_and_ensemble_member():
    assert get_facts(NanClassifier(), make_blob_table(), protocol="holdout")["nan_votes"] == 40
    with collect_fallbacks({}) as counts:
        fit_learner(AdaBoost, make_blob_table(), base=NanClassifier(), n_members=1)
    assert counts["nan_votes"] == 200


def test_warnings_are_counted_by_category():
    facts = get_facts(LogisticRegression(max_iter=1), make_blob_table(), protocol="holdout")
    assert facts["convergence_warnings"] == 1


def test_nested_transformer_fallbacks_are_recorded_in_run():
    table = make_table(np.tile([0, 1, 2, 3, 4, 5, 6, 7, 100, 101], 20), np.tile([0] * 8 + [1] * 2, 20))
    learner = "sliding_window(base=cost_weighting(base=pipeline(steps=[{}]), costs=[1, 1]), size=100)"
    assert get_facts(learner.format("borderline_smote"), table)["plain_smote_rows"] == 2 * 60
    assert "plain_smote_rows" not in get_facts(learner.format("smote"), table)


def test_preloading_adds_no_counts(monkeypatch):
    monkeypatch.setattr(table_learner, "_preloaded_types", set())
    with collect_fallbacks({}) as counts:
        fit_learner(
            "smote_boost", make_blob_table((100, 100), gap=0.5), n_members=1
        )  # the warm-up table has 4 minority rows
    assert counts == {}


def test_only_the_innermost_collector_counts():
    record_fallback("example")
    with collect_fallbacks({}) as outer:
        with collect_fallbacks({}) as inner:
            record_fallback("example", 2)
        record_fallback("example")
        record_fallback("absent", 0)
    assert (outer, inner) == ({"example": 1}, {"example": 2})


def test_adasyn_falls_back_only_when_it_has_no_seed_row(monkeypatch):
    table = make_blob_table((50, 20), gap=50)
    with collect_fallbacks({}) as counts:
        resample_table("adasyn", table)
    assert counts == {"plain_smote_rows": 30}

    def raise_error(*arguments):
        raise ValueError("unrelated")

    monkeypatch.setattr(ADASYN, "fit_resample", raise_error)
    with pytest.raises(ValueError, match="unrelated"):
        resample_table("adasyn", table)


@pytest.mark.parametrize(
    ("source", "sizes", "name", "expected"),
    [
        ("decision_tree", (20, 0), "single_class_tables", 1),
        ("knn(k=50)", (20, 5), "reduced_neighbour_searches", 1),
        ("pipeline(steps=[smote])", (20, 1), "smote_copied_rows", 19),
        ("threshold_moving", (20, 1), "untuned_fits", 1),
        ("self_training", (20, 5), "supervised_fits", 1),
        ("adaboost(base=knn(k=1))", (20, 5), "resampled_boosting_rounds", 9),
    ],
)
def test_batch_fallbacks_are_counted(source, sizes, name, expected):
    with collect_fallbacks({}) as counts:
        fit_learner(source, make_blob_table(sizes, gap=20))
    assert counts[name] == expected


@pytest.mark.parametrize("name", ["awe", "dwmil", "chunk_des"])
def test_skipped_chunks_are_counted(name):
    with collect_fallbacks({}) as counts:
        train_on_chunks(
            name, [make_chunk(range(20), range(30, 40)), make_chunk(range(20)), make_chunk(range(20))]
        )
    assert counts["skipped_chunks"] == 2


def test_estimator_exposes_fallback_counts():
    table = make_blob_table((20, 5))
    assert estimators.Knn(k=50).fit(table.X, table.y).fallback_counts_ == {"reduced_neighbour_searches": 1}
