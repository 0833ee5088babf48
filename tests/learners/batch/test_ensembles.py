"""Bagging, boosting, stacking and self-paced ensembles."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import AdaBoostClassifier
from sklearn.metrics import average_precision_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import skewstream as ss
from skewstream.learners.batch.ensembles.spe import (
    SelfPacedEnsemble,
    compute_hardness,
    draw_self_paced_sample,
)
from skewstream.tables.learner import fit_callback, fit_clone
from support.tables import fit_learner, make_blob_table, make_recording_learner, make_rng, make_table


def make_ramp_table(n_majority, n_minority):
    """Return a table whose majority values span [0, 1] and whose minority values are at least 2.

    Under the recording learner, a majority row's hardness equals its value.
    """
    values = np.r_[np.linspace(0, 1, n_majority), 2 + np.arange(n_minority)]
    return make_table(values, np.repeat([0, 1], [n_majority, n_minority]))


def record_training_tables(source, table):
    base, training_tables = make_recording_learner()
    fit_learner(source, table, base=base)
    return training_tables


def test_spe_matches_published_checkerboard_score():
    scores = []
    for seed in range(10):
        X, y = ss.stream("checkerboard", seed=seed, length=22_000).to_arrays()
        model = fit_learner("spe", make_table(X[:11_000], y[:11_000]), seed)
        scores.append(average_precision_score(y[11_000:], model.predict_proba(X[11_000:])[:, 1]))
    assert np.mean(scores) == pytest.approx(0.56, abs=0.02)


@pytest.mark.parametrize(
    ("self_paced_factor", "quotas"), [(0.0, [90, 12]), (1.0, [63, 39]), (np.inf, [51, 51])]
)
def test_bin_weight_is_inverse_of_hardness_plus_self_paced_factor(self_paced_factor, quotas):
    # For 101 rows and factor 1, the weights 1/1.1 and 1/1.8 give 62.7 and 38.3; each is floored, plus 1.
    hardness = np.repeat([0.1, 0.8], [5000, 500])
    sampled_rows = draw_self_paced_sample(hardness, 101, 5, self_paced_factor, make_rng())
    assert np.bincount(sampled_rows >= 5000).tolist() == quotas
    assert len(set(sampled_rows)) == len(sampled_rows)


def test_small_bin_is_fully_sampled_and_equal_hardness_gives_random_undersampling():
    assert 100 in draw_self_paced_sample(np.r_[np.zeros(100), 1.0], 20, 10, np.inf, make_rng())
    assert len(draw_self_paced_sample(np.full(100, 0.3), 20, 10, 1.0, make_rng())) == 20


@pytest.mark.parametrize(
    ("function", "values"),
    [("absolute", [0.25, 1]), ("squared", [0.0625, 1]), ("cross_entropy", [0.287682, 16.118096])],
)
def test_hardness_functions(function, values):
    assert_allclose(compute_hardness(np.array([0.75, 0.0]), function), values, rtol=1e-5)


def test_spe_bin_quotas_become_equal_in_last_round():
    training_tables = record_training_tables("spe(n_bins=2, n_members=3)", make_ramp_table(10_000, 100))
    assert all(table.sizes[1] == 100 for table in training_tables)
    easy_and_hard = [np.bincount(table.X[table.y == 0, 0] > 0.5).tolist() for table in training_tables[1:]]
    assert easy_and_hard == [[59, 42], [51, 51]]  # at factor 1, the bin weights are 1/1.25 and 1/1.75


def test_spe_undersamples_every_larger_class():
    table = make_blob_table((400, 20, 200), gap=5)
    model = fit_learner("spe", table)
    assert model.facts()["rows_used"] < 10 * (3 * 20 + 2 * 10)
    assert (model.predict_proba(table.X).argmax(axis=1) == table.y).mean() > 0.95


def test_balance_cascade_removes_easiest_rows():
    training_tables = record_training_tables(
        "balance_cascade(n_members=3)", make_ramp_table(400, 25)
    )  # the keep rate is 0.25
    assert training_tables[1].X[training_tables[1].y == 0].min() >= 300 / 399
    assert_allclose(np.sort(training_tables[2].X[training_tables[2].y == 0, 0]), np.arange(375, 400) / 399)


def test_bagging_draws_bootstraps_and_averages():
    table = make_ramp_table(900, 100)
    assert all(0.58 < len(np.unique(t.X)) / 1000 < 0.68 for t in record_training_tables("bagging", table))
    model = fit_learner("bagging", make_blob_table())
    X = make_blob_table(seed=1).X
    assert_allclose(model.predict_proba(X), np.mean([m.predict_proba(X) for m, _ in model.members], axis=0))
    assert_allclose(list(model.staged_proba(X))[-1], model.predict_proba(X))


def test_under_bagging_members_share_minority_and_differ_in_majority_rows():
    training_tables = record_training_tables("under_bagging", make_ramp_table(1000, 10))
    assert all(
        table.sizes.tolist() == [10, 10] and len(np.unique(table.X)) == 20 for table in training_tables
    )
    assert len(np.unique([table.X for table in training_tables])) > 90


def test_easy_ensemble_boosts_on_each_balanced_sample():
    model = fit_learner("easy_ensemble(n_members=3)", make_ramp_table(1000, 10))
    assert [member.name for member, _ in model.members] == ["adaboost"] * 3
    assert model.facts() == {"rows_used": 3 * 10 * 20}


def test_smote_bagging_members_differ_in_their_share_of_real_rows():
    training_tables = record_training_tables("smote_bagging", make_ramp_table(100, 10))
    assert all(table.sizes.tolist() == [100, 100] for table in training_tables)
    assert [(table.X[table.y == 1] % 1 == 0).sum() for table in training_tables] == list(range(10, 101, 10))


@pytest.mark.parametrize("sizes", [(150, 50), (80, 70, 50)])
def test_adaboost_matches_sklearn(sizes):
    table = make_blob_table(sizes, gap=1.5)
    actual = fit_learner("adaboost(base=decision_tree(max_depth=1))", table)
    expected = AdaBoostClassifier(DecisionTreeClassifier(max_depth=1), n_estimators=10).fit(table.X, table.y)
    assert_allclose([2 * alpha for _, alpha in actual.members], expected.estimator_weights_)
    assert_array_equal(actual.predict_proba(table.X).argmax(axis=1), expected.predict(table.X))


@pytest.mark.parametrize(
    "source", ["adaboost", "adaboost(base=decision_tree(max_depth=None))", "smote_boost"]
)
def test_boosting_has_higher_auc_than_unpruned_tree(source):
    table = make_blob_table((800, 200), width=5)
    test = make_blob_table((1600, 400), width=5, seed=1)
    tree = fit_learner("decision_tree(max_depth=None)", table)
    assert_array_equal(tree.predict_proba(table.X).argmax(axis=1), table.y)
    tree_auc, boosted_auc = (
        roc_auc_score(test.y, model.predict_proba(test.X)[:, 1])
        for model in (tree, fit_learner(source, table))
    )
    assert boosted_auc > tree_auc + 0.1


# The recording learner misclassifies one majority row and one minority row.
TWO_ERROR_TABLE = make_table([0, 0, 0, 0, 0, 0.9, 1, 0.1], [0, 0, 0, 0, 0, 0, 1, 1])


def test_rus_boost_computes_error_on_all_rows_and_trains_on_balanced_sample():
    base, training_tables = make_recording_learner()
    model = fit_learner("rus_boost(n_members=2)", TWO_ERROR_TABLE, base=base)
    assert model.members[0][1] == pytest.approx(np.log(6 / 2) / 2)
    assert training_tables[1].sizes.tolist() == [2, 2]
    assert training_tables[1].weights[1] / training_tables[1].weights[0] == pytest.approx(3)


def test_smote_boost_generates_new_unit_weight_rows_each_round():
    first, second = record_training_tables("smote_boost(n_members=2)", TWO_ERROR_TABLE)
    assert first.sizes.tolist() == second.sizes.tolist() == [6, 4]
    assert (first.X[8:] != second.X[8:]).all()
    assert_allclose(second.weights, [2 / 3] * 5 + [2, 2 / 3, 2, 1, 1])


@pytest.mark.parametrize(
    ("name", "odds"),
    [
        # With cost 0.5, the initial weight is 0.1 for a majority row and 0.2 for a minority row.
        ("adac1", (1 + 0.2) / (1 - 0.2)),
        ("adac2", 0.45 / 0.25),
        ("adac3", (0.7 + 0.1) / (0.7 - 0.1)),
    ],
)
def test_cost_boosting_matches_worked_example(name, odds):
    base, training_tables = make_recording_learner()
    model = fit_learner(f"{name}(majority_cost=0.5, n_members=2)", TWO_ERROR_TABLE, base=base)
    alpha = np.log(odds) / 2
    costs = np.repeat([0.5, 1], [6, 2])
    signs = np.array([1] * 5 + [-1, 1, -1])
    assert model.members[0][1] == pytest.approx(alpha)
    inside = 1 if name == "adac2" else costs
    outside = 1 if name == "adac1" else costs
    expected = costs * outside * np.exp(-alpha * inside * signs)
    assert_allclose(training_tables[1].weights, expected / expected.mean())


def test_adacost_adjustment_depends_on_cost_and_correctness():
    base, training_tables = make_recording_learner()
    table = make_table([0] * 15 + [0.9, 1, 0.1], [0] * 16 + [1, 1])
    model = fit_learner("adacost(majority_cost=0.5, n_members=2)", table, base=base)
    edge = 15 * 0.05 * 0.25 - 0.05 * 0.75 + 0.1 * 0 - 0.1 * 1
    alpha = np.log((1 + edge) / (1 - edge)) / 2
    assert model.members[0][1] == pytest.approx(alpha)
    weight_ratios = training_tables[1].weights / training_tables[0].weights
    assert_allclose(
        weight_ratios[[0, 15, 17]] / weight_ratios[16], np.exp(alpha * np.array([-0.25, 0.75, 1]))
    )


def test_stacking_combiner_trains_on_out_of_fold_probabilities():
    combiner, training_tables = make_recording_learner()
    noise = make_table(make_rng().normal(size=200), np.arange(200) % 2)
    fit_learner("stacking(members=[knn(k=1)])", noise, combiner=combiner)
    assert (
        0.35 < (training_tables[0].X[:, 1] == noise.y).mean() < 0.65
    )  # 1-NN has no error on its training rows


def test_stacking_corrects_inverted_member():
    table = make_table(np.repeat([0.9, 0.1], 20), np.repeat([0, 1], 20))
    model = fit_learner("stacking", table, members=[make_recording_learner()[0]])
    assert_array_equal(model.predict_proba(table.X).argmax(axis=1), table.y)


@pytest.mark.parametrize("bootstrap", [False, True])
def test_spe_bootstraps_minority_only_when_enabled(bootstrap):
    table = make_blob_table((300, 50))
    training_tables = []
    token = fit_callback.set(training_tables.append)
    fit_clone(SelfPacedEnsemble(bootstrap=bootstrap), table, np.random.default_rng(0))
    fit_callback.reset(token)
    minority_samples = [sample.X[sample.y == 1] for sample in training_tables[-10:]]
    assert all(len(rows) == 50 for rows in minority_samples)
    assert all((len(np.unique(rows, axis=0)) < 50) == bootstrap for rows in minority_samples)
