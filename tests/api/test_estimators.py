"""Batch learners as scikit-learn classifiers, and scikit-learn's classifiers as batch learners."""

import subprocess
import sys

import numpy as np
import pytest
from imblearn.pipeline import make_pipeline
from numpy.testing import assert_allclose
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.utils.estimator_checks import check_estimator

from platform_core import BatchLearner
from platform_core.registry import get_default_registry
from skewstream import estimators
from skewstream.tables import standardise_rows
from support.tables import fit_learner, make_blob_table, make_mixed_table, make_table

LEARNERS = [
    entry.component
    for entry in get_default_registry().iter_entries("learner")
    if issubclass(entry.component, BatchLearner)
]
FAST_PARAMETERS = {"n_members": 5, "epochs": 30}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", dir(estimators))
def test_estimator_passes_sklearn_checks(name):
    estimator = getattr(estimators, name)()
    check_estimator(
        estimator.set_params(
            **{
                parameter: value
                for parameter, value in FAST_PARAMETERS.items()
                if hasattr(estimator, parameter)
            }
        )
    )


@pytest.mark.parametrize("component", LEARNERS, ids=lambda component: component.name)
def test_learner_returns_valid_probabilities_on_degenerate_tables(component):
    tables = [make_mixed_table(sizes) for sizes in [(1, 1), (8, 1), (2, 2), (1, 0)]]
    tables.append(make_table(np.ones((6, 4)), [0, 0, 0, 0, 1, 1]))
    tables += [make_mixed_table((9, 0, 4, 1))] * component.capabilities.multiclass
    for table in tables:
        options = {
            name: value for name, value in FAST_PARAMETERS.items() if name in component.get_parameters()
        }
        proba = fit_learner(component, table, **options).predict_proba(make_mixed_table().X)
        assert_allclose(proba.sum(axis=1), 1)
        assert proba.min() >= 0


def test_grid_search_sets_base_estimator_parameters():
    table = make_blob_table(gap=4)
    search = GridSearchCV(
        estimators.SelfPacedEnsemble(base=KNeighborsClassifier(), random_state=0),
        {"base__n_neighbors": [3], "n_bins": [2, 5]},
        scoring="roc_auc",
        cv=2,
    ).fit(table.X, np.array(["no", "yes"])[table.y])
    assert search.best_score_ > 0.95
    assert search.best_estimator_.learner_.base.spec == "KNeighborsClassifier(n_neighbors=3)"


def test_samplers_and_selectors_work_in_imblearn_pipeline():
    table = make_blob_table((90, 10), gap=4, width=4)
    steps = estimators.HoldoutBfe(n_features=1), estimators.HybridSampling(over="smote"), GaussianNB()
    model = make_pipeline(*steps).fit(table.X, np.array(["no", "yes"])[table.y])
    assert model[0].map_.selected_features.tolist() == [0]
    assert dict(zip(model.classes_, model[-1].class_count_, strict=True)) == {"no": 50, "yes": 50}


def test_semi_supervised_estimator_receives_unlabelled_rows():
    table = make_blob_table()
    model = estimators.LabelSpreading().fit(table.X[:50], table.y[:50], X_unlabelled=table.X[50:])
    assert len(model.learner_.model.transduction_) == 200


@pytest.mark.parametrize(
    ("source", "reference"),
    [
        ("knn(k=3)", KNeighborsClassifier(3)),
        ("logistic(penalty=0.1)", LogisticRegression(C=0.1)),
        ("gaussian_nb", GaussianNB()),
        (
            "gbdt(n_members=5, max_depth=1, rate=0.5)",
            GradientBoostingClassifier(n_estimators=5, max_depth=1, learning_rate=0.5),
        ),
    ],
)
def test_learner_matches_sklearn_on_standardised_features(source, reference):
    table = make_blob_table()
    points = standardise_rows(table.schema, table.X)
    expected = reference.fit(points, table.y).predict_proba(points)
    assert_allclose(fit_learner(source, table).predict_proba(table.X), expected, atol=1e-9)


@pytest.mark.parametrize("source", ["mlp", "random_forest(n_members=20)"])
def test_nonlinear_learner_fits_xor(source):
    table = make_table(np.tile([[0, 0], [0, 1], [1, 0], [1, 1]], (25, 1)), [0, 1, 1, 0] * 25)
    assert_allclose(fit_learner(source, table).predict_proba(table.X)[:, 1], table.y, atol=0.1)


def test_unseen_category_does_not_dominate_gaussian_nb():
    clean = make_blob_table((100, 100), gap=8, width=1)
    table = make_table(np.c_[clean.X, np.arange(200) == clean.rows[0][0]], clean.y, nominal={1: 2})
    assert fit_learner("gaussian_nb", table).predict_proba(np.array([[8.0, 1]]))[0, 1] > 0.99


def test_sklearn_and_imblearn_are_imported_lazily():
    code = "import sys, skewstream as ss; ss.refresh(); print({'sklearn', 'imblearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, timeout=300).strip() == "set()"
