"""Tests of hyperparameter tuning, with a learner whose best setting is known."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Annotated

import numpy as np
import pandas as pd
import pytest
from pydantic import Field

import skewstream as ss
from platform_core.registry import get_default_registry
from platform_core.runner.experiment import Experiment
from skewstream.tuning import TuningListener
from skewstream.tuning.parameters import apply_values, collect_dimensions


class Cutoff(ss.Learner):
    threshold: Annotated[float, Field(ge=0, le=1), ss.SearchRange(0, 1)] = 0.1
    fails_above: float = 1.0

    def start(self, schema, rng):
        if self.threshold > self.fails_above:
            raise RuntimeError("threshold too high")

    def test_then_train(self, X, y):
        return np.eye(2)[(X[:, 0] > self.threshold).astype(int)]


class TrialLog(TuningListener):
    def __init__(self, cancel_at=None):
        self.trials = []
        self.reuse_flags = []
        self.cancel_at = cancel_at

    def on_tuning_started(self, tuner, trial_count):
        self.tuner = tuner

    def on_run_finished(self, run, reused):
        self.reuse_flags.append(reused)

    def on_trial_finished(self, trial):
        self.trials.append(trial)
        if len(self.trials) == self.cancel_at:
            self.tuner.cancel()


def create_frame(seed, is_discrete=False):
    X = np.random.default_rng(seed).random((1000, 3))
    frame = pd.DataFrame(X.round() if is_discrete else X, columns=["a", "b", "c"])
    return frame.assign(label=np.where(X[:, 0] > 0.7, "rare", "common"))


FRAME = create_frame(1)


def tune(streams=FRAME, learners=Cutoff, **settings):
    return ss.tune_learners(streams, learners, **{"trial_count": 3, "workers": 1} | settings)


def plan_jobs(stream, learners, **settings):
    return Experiment(streams=stream, learners=learners, **settings).plan_jobs(get_default_registry())


@pytest.fixture(scope="module")
def prefix_tuning():
    return tune(row_count=400, trial_count=20)


def test_search_starts_at_the_default_and_finds_the_optimum(prefix_tuning):
    trials = prefix_tuning.trials
    assert (len(trials), trials["spec"][0]) == (20, "cutoff")
    [best] = prefix_tuning.best_learners
    assert best.threshold == pytest.approx(0.7, abs=0.03)
    assert best.threshold == trials["threshold"][trials["score"].idxmax()]


def test_lower_is_better_metric_is_minimised():
    tuning = tune(metric="brier", trial_count=6)
    assert tuning.best_trials["cutoff"].score == tuning.trials["score"].min() < tuning.trials["score"].max()


def test_cancelled_tuning_resumes_to_the_same_trials_with_more_workers(tmp_path, prefix_tuning):
    settings = {"row_count": 400, "trial_count": 20, "store": tmp_path}
    cancelled = tune(**settings, listener=TrialLog(cancel_at=12))
    assert (cancelled.is_complete, len(cancelled.trials)) == (False, 10)
    log = TrialLog()
    resumed = tune(**settings, listener=log, workers=2)
    assert resumed.trial_records == log.trials == prefix_tuning.trial_records
    assert all(log.reuse_flags[:12])
    assert len(ss.load(tmp_path).learners) == resumed.trials["spec"].nunique()

    ss.run(FRAME, resumed.best_learners, warmup=400, store=tmp_path, workers=1)
    results = ss.load(tmp_path)
    assert results.learners == ["cutoff"]
    assert results.notes[0].startswith("cutoff: Tuned for kappa in 20 trials on 400 rows of frame_")


def test_failed_trials_use_budget_and_never_win():
    tuning = tune(learners=[Cutoff(fails_above=0.5), {"other": Cutoff}], trial_count=6)
    trials = tuning.trials
    assert trials["learner"].value_counts().tolist() == [6, 6]
    assert trials["error"].str.contains("too high").any()
    assert tuning.best_learners[0].threshold <= 0.5
    assert [learner.label for learner in tuning.best_learners] == ["cutoff(fails_above=0.5)", "other"]


@pytest.mark.parametrize(
    ("stream", "warmup"),
    [
        ({"renamed": FRAME}, 399),
        (FRAME.iloc[100:300], 0),
        (FRAME.sample(frac=1, random_state=1), 400),
        (FRAME.rename(columns={"a": "first"}), 0),
        (FRAME[["c", "a", "b", "label"]], 399),
        (FRAME[["b", "label"]], 0),
        (FRAME.assign(label=FRAME["label"].str.upper()), 0),
    ],
)
def test_tuning_rows_are_refused(prefix_tuning, stream, warmup):
    with pytest.raises(ss.SpecError, match="rows on which it was tuned"):
        plan_jobs(stream, prefix_tuning.best_learners, warmup=warmup)


@pytest.mark.parametrize(
    ("stream", "warmup"),
    [(FRAME, 400), (FRAME.iloc[400:], 0), (create_frame(2), 0), (FRAME[["b", "label"]], 400)],
)
def test_other_rows_are_accepted(prefix_tuning, stream, warmup):
    [job] = plan_jobs(stream, prefix_tuning.best_learners, warmup=warmup)
    assert not job.has_tuning_overlap


def test_prefixes_of_related_streams_are_refused_only_if_they_share_most_rows():
    shifted = pd.concat([create_frame(2).iloc[:100], FRAME])
    related = shifted.iloc[np.random.default_rng(1).random(len(shifted)) < 0.9]
    for other, expectation in [(related, nullcontext()), (FRAME.iloc[::-1], pytest.raises(ss.SpecError))]:
        learners = tune([FRAME, other], row_count=400, trial_count=1).best_learners
        with expectation:
            assert plan_jobs([FRAME, other], learners, warmup=400)


def test_refusal_survives_a_file_a_wrapper_and_a_clone(prefix_tuning, tmp_path):
    FRAME.to_csv(tmp_path / "rows.csv", index=False)
    learner = get_default_registry().build_component(
        ss.Learner, "oob", tuned_on=prefix_tuning.best_learners[0].tuned_on
    )
    document = Experiment(streams=tmp_path / "rows.csv", learners=learner.clone(n_members=2)).to_toml()
    for learners in (Experiment.from_toml(document).learners, f"calibrated(base={learner.spec})"):
        with pytest.raises(ss.SpecError, match="Pass warmup=400"):
            plan_jobs(tmp_path / "rows.csv", learners)


def test_allowed_overlap_is_noted(prefix_tuning):
    results = ss.run(FRAME, prefix_tuning.best_learners, allow_tuning_overlap=True, workers=1)
    assert any("optimistic" in note for note in results.notes)


def test_discrete_rows_are_recognised_by_their_sequence():
    frame = create_frame(1, is_discrete=True)
    learners = tune(frame, row_count=400).best_learners
    assert plan_jobs(frame, learners, warmup=400)
    assert plan_jobs(create_frame(2, is_discrete=True), learners)
    with pytest.raises(ss.SpecError, match="Pass warmup=400"):
        plan_jobs(frame, learners, warmup=399)


def derive_stream(stream, *specs):
    for spec in specs:
        stream = get_default_registry().build_component(ss.Stream, spec, stream=stream)
    return stream


@pytest.mark.parametrize(
    "scenario", ["shuffle", "label_noise(rate=0.3)", "missing_values(rate=0.3)", "imbalance(ratios=[9, 1])"]
)
def test_scenarios_are_refused_unless_disjoint_from_the_tuning_rows(scenario):
    frame = create_frame(1, is_discrete=True)
    derived = derive_stream(frame, scenario)
    for tuned, scored in [
        (frame, derived),
        (derived, frame),
        (derived, derive_stream(frame, "shuffle(seed=2)")),
    ]:
        with pytest.raises(ss.SpecError, match="rows on which it was tuned"):
            plan_jobs(scored, tune(tuned, row_count=400, trial_count=1).best_learners)
    learners = tune(frame, row_count=400, trial_count=1).best_learners
    assert plan_jobs(derive_stream(frame, "cut(start=400)", scenario), learners)
    with pytest.raises(ss.SpecError):
        plan_jobs(derive_stream(frame, "cut(start=380)", scenario), learners)
    learners = tune(derived, row_count=400, trial_count=1).best_learners
    noisy = derive_stream(derived, "missing_values(rate=0.5)")
    assert plan_jobs(noisy, learners, warmup=400)
    with pytest.raises(ss.SpecError):
        plan_jobs(noisy, learners, warmup=399)


def test_shared_counter_and_calendar_columns_are_no_overlap():
    first, second = (
        create_frame(seed).assign(a=np.arange(1000) // 3 / 7, b=np.arange(1000) % 7) for seed in (1, 2)
    )
    assert plan_jobs(second, tune(first, trial_count=1).best_learners)


def test_modified_clone_is_not_called_tuned(prefix_tuning):
    [best] = prefix_tuning.best_learners
    results = ss.run(FRAME, {"a": best.clone(), "b": best.clone(threshold=0.2)}, warmup=400, workers=1)
    assert [note[:11] for note in results.notes[:2]] == ["a: Tuned fo", "b: Modified"]


def test_holdout_test_set_is_accepted_only_for_the_same_split():
    learners = tune(learners="oob", protocol="holdout(scored=validation)").best_learners
    assert plan_jobs(FRAME, learners, protocol="holdout")
    for settings in ({"protocol": "holdout", "seeds": 2}, {"protocol": "holdout(scored=validation)"}, {}):
        with pytest.raises(ss.SpecError, match="Use other data"):
            plan_jobs(FRAME, learners, **settings)


@pytest.mark.parametrize(
    ("spec", "overrides", "expected"),
    [
        ("oob", {}, "base.grace_period base.split_confidence base.tie_threshold decay"),
        (
            "oob(decay=0.9, base=hoeffding_tree(grace_period=9))",
            {},
            "base.split_confidence base.tie_threshold",
        ),
        ("oob(decay=0.9)", {"base": None, "decay": ss.SearchChoices(0.5)}, "decay"),
        (
            "kue(chunk_size=9, n_candidates=1)",
            {},
            "base.grace_period base.split_confidence base.tie_threshold",
        ),
    ],
)
def test_explicit_arguments_stay_fixed_unless_overridden(spec, overrides, expected):
    registry = get_default_registry()
    learner = registry.build_component(ss.Learner, spec)
    assert list(collect_dimensions(learner, overrides, registry)) == expected.split()


class TransformedCutoff(Cutoff):
    transform: Callable = np.negative

    def test_then_train(self, X, y):
        return super().test_then_train(self.transform(X), y)


def test_choices_with_equal_specs_are_scored_separately():
    search_spaces = {"transformed_cutoff": {"transform": [np.positive, np.negative]}}
    tuning = tune(learners=TransformedCutoff(threshold=0.7), search_spaces=search_spaces, trial_count=6)
    scores = {(trial.values["transform"], trial.score) for trial in tuning.trial_records[1:]}
    assert scores == {(np.positive, 1), (np.negative, 0)}
    assert tuning.best_learners[0].transform is np.positive


def test_wrapped_estimator_is_tunable():
    from sklearn.tree import DecisionTreeClassifier

    registry = get_default_registry()
    learner = registry.build_component(ss.Method, DecisionTreeClassifier())
    dimensions = collect_dimensions(learner, {"estimator.max_depth": ss.SearchRange(1, 5)}, registry)
    assert dimensions["estimator.max_depth"].is_integer
    assert apply_values(learner, {"estimator.max_depth": 2}, registry).estimator.max_depth == 2
    assert learner.estimator.max_depth is None


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"search_spaces": {"cutof": {}}}, "Did you mean cutoff"),
        ({"search_spaces": {"cutoff": {"treshold": [1]}}}, "Did you mean threshold"),
        ({"search_spaces": {"cutoff": {"threshold": {"low": 0, "high": 2}}}}, "contains 2"),
        ({"search_spaces": {"cutoff": {"threshold": (0, 1)}}}, "must be a range"),
        ({"learners": Cutoff(threshold=0.5)}, "No parameter of"),
        ({"trial_count": 0}, "trial_count"),
        ({"warmup": 5000}, "No trial has a score"),
    ],
)
def test_invalid_request_is_refused(settings, message):
    with pytest.raises(ss.SkewstreamError, match=message):
        tune(**settings)
