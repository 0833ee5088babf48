"""scikit-learn estimators that receive a DataFrame, and those that need numbers."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from platform_core import DataError
from platform_core.contracts.stream import convert_block_to_frame
from platform_core.fallbacks import collect_fallbacks
from skewstream.tables import Encoding
from support.tables import fit_learner, make_mixed_table, make_rng, make_table


def make_merchant_table(category_count, row_count, seed=0):
    """Return a table whose class depends only on the nominal feature `x1`."""
    rng = make_rng(seed)
    merchants = rng.integers(category_count, size=row_count)
    X = np.c_[rng.normal(size=row_count), merchants]
    return make_table(X, (merchants % 10 == 0).astype(int), nominal={1: category_count})


def get_feature_frame(table):
    return convert_block_to_frame(table.schema, table.block).iloc[:, :-1]


@pytest.mark.parametrize(
    ("estimator", "category_count"),
    [
        (LGBMClassifier(n_estimators=5, random_state=0, n_jobs=1, verbose=-1), 3000),
        (HistGradientBoostingClassifier(max_iter=5, random_state=0), 200),
        (CalibratedClassifierCV(HistGradientBoostingClassifier(max_iter=2, random_state=0), cv=2), 200),
        (
            make_pipeline(
                make_column_transformer((OneHotEncoder(), ["x1"]), (SimpleImputer(), ["x0"])),
                LogisticRegression(),
            ),
            3000,
        ),
    ],
)
def test_probabilities_equal_those_of_a_direct_fit_on_a_frame(estimator, category_count):
    table = make_merchant_table(category_count, 4000)
    table.X[::7, 0] = np.nan
    frame = get_feature_frame(table)
    expected = clone(estimator).fit(frame, table.y).predict_proba(frame)
    assert_allclose(fit_learner(estimator, table).predict_proba(table.X), expected)


def test_gradient_boosting_uses_more_categories_than_it_has_bins():
    learner = fit_learner(HistGradientBoostingClassifier(max_iter=5), make_merchant_table(3000, 20_000))
    test_table = make_merchant_table(3000, 2000, seed=1)
    test_table.X[0, 1] = np.nan
    assert roc_auc_score(test_table.y, learner.predict_proba(test_table.X)[:, 1]) > 0.98


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(),
        make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()),
        make_pipeline(FunctionTransformer(lambda X: X[:, ::-1]), LogisticRegression()),
    ],
)
def test_estimator_that_needs_numbers_gets_one_hot_columns(estimator):
    table = make_mixed_table()  # the names of its categories are digits, which would convert to floats
    points = Encoding(table.schema, table.X, standardise=False).encode(table.X)
    expected = clone(estimator).fit(points, table.y).predict_proba(points)
    assert_allclose(fit_learner(estimator, table).predict_proba(table.X), expected)


class ArrayPredictor(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return (X[:, 0] > 2).astype(int)


def test_fallback_to_an_array_is_counted():
    table = make_mixed_table()
    with collect_fallbacks({}) as counts:
        learner = fit_learner(ArrayPredictor(), table)
    assert counts == {"numeric_array_fits": 1}
    is_known = ~np.isnan(table.X[:, 0])
    assert_array_equal(learner.predict_proba(table.X[is_known])[:, 1], table.X[is_known, 0] > 2)


def test_custom_step_gets_names_and_categories():
    frames = []

    def select_amount(frame):
        frames.append(frame)
        return frame[["x0"]]

    table = make_merchant_table(3000, 100)
    fit_learner(make_pipeline(FunctionTransformer(select_amount), LogisticRegression()), table)
    pd.testing.assert_frame_equal(frames[0], get_feature_frame(table))


def test_unknown_column_name_is_reported():
    estimator = make_pipeline(make_column_transformer((StandardScaler(), ["price"])), LogisticRegression())
    with pytest.raises(DataError, match=r"Pipeline cannot be fitted on a DataFrame .*column"):
        fit_learner(estimator, make_mixed_table())
