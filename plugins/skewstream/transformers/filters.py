"""Filter and embedded feature selectors, which do not evaluate a classifier on feature subsets."""

from functools import partial
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints
from skewstream.bridges.sklearn_transformers import SklearnSelector
from skewstream.fast.jit import kernel
from skewstream.tables import Table, find_smallest_indices
from skewstream.tables.transformer import FeatureSelector

FEATURE_SELECTION_BRANCH = "feature selection and extraction"


class FilterSelect(SklearnSelector):
    """Univariate filter: selects the features with the highest individual relevance to the class."""

    family = f"{FEATURE_SELECTION_BRANCH}: filter"
    paper = "Hou et al. (2017)"

    criterion: Annotated[
        Literal["anova", "information"],
        Field(description="Relevance score: the ANOVA F statistic or mutual information."),
    ] = "anova"

    def build(self, table: Table) -> Any:
        from sklearn.feature_selection import SelectKBest, f_classif, mutual_info_classif

        # The mutual information estimator adds random noise to break ties.
        score_function = (
            f_classif if self.criterion == "anova" else partial(mutual_info_classif, random_state=0)
        )
        return SelectKBest(score_function, k="all")

    def get_column_scores(self, model: Any) -> Floats:
        return np.asarray(model.scores_)


class EmbeddedSelect(SklearnSelector):
    """Selects the features with the highest importance in a random forest with balanced class weights."""

    family = f"{FEATURE_SELECTION_BRANCH}: embedded"
    paper = "Breiman (2001)"

    n_members: Annotated[int, Field(ge=1, le=10_000, description="Number of trees in the forest.")] = 30

    def build(self, table: Table) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(self.n_members, max_depth=10, class_weight="balanced")

    def get_column_scores(self, model: Any) -> Floats:
        return np.asarray(model.feature_importances_)


class MultivariateFilter(FeatureSelector):
    """Correlation-based feature selection (CFS): a forward search for relevant, non-redundant features.

    Correlation is measured by symmetrical uncertainty. Unlike in the paper, numeric features are discretised
    at quantiles, and the search continues until `n_features` features are selected.
    """

    family = f"{FEATURE_SELECTION_BRANCH}: filter"
    paper = "Hall (1999); Saeys, Inza & Larrañaga (2007)"

    n_bins: Annotated[
        int, Field(ge=2, le=1000, description="Number of quantile bins per numeric feature.")
    ] = 10

    def _select_features(self, table: Table, count: int, rng: np.random.Generator) -> Ints:
        columns = zip(table.X.T, table.schema.cardinalities, strict=True)
        codes = np.array([self._encode_feature(x, size > 0) for x, size in columns])
        relevance = compute_symmetrical_uncertainties(codes, table.y)
        selected: list[int] = []
        redundancy = np.zeros(len(codes))  # each feature's summed correlation with the selected features
        subset_redundancy = 0.0  # the summed correlation among the selected features
        for size in range(1, count + 1):
            merit = (relevance[selected].sum() + relevance) / np.sqrt(
                size + 2 * (subset_redundancy + redundancy)
            )
            merit[selected] = -np.inf
            selected.append(best := int(find_smallest_indices(-merit, 1, rng)[0]))
            subset_redundancy += redundancy[best]
            redundancy += compute_symmetrical_uncertainties(codes, codes[best])
        return np.array(selected)

    def _encode_feature(self, values: Floats, is_nominal: bool) -> Ints:
        """Return an integer code for each of `values`. Missing values have a separate code."""
        sorted_values = np.sort(values[~np.isnan(values)])
        if not is_nominal and len(sorted_values):
            edges = sorted_values[len(sorted_values) * np.arange(1, self.n_bins) // self.n_bins]
            values = np.where(np.isnan(values), -1.0, edges.searchsorted(values))
        return np.unique(values, return_inverse=True)[1]


def compute_symmetrical_uncertainties(codes: Ints, other: Ints) -> Floats:
    """Return the symmetrical uncertainty between each row of `codes` and `other`.

    It is twice the mutual information divided by the sum of the entropies: 0 for independent variables, and 1
    for equivalent ones.
    """
    order = other.argsort()
    single_group_end = np.array([len(other)])
    entropy_sum = _compute_joint_entropies(codes, order, single_group_end) + _compute_joint_entropies(
        other[None].copy(), order, single_group_end
    )
    joint_entropy = _compute_joint_entropies(codes, order, np.bincount(other).cumsum())
    return np.where(entropy_sum > 1e-12, 2 * (1 - joint_entropy / np.maximum(entropy_sum, 1e-12)), 0.0)


@kernel
def _compute_joint_entropies(codes: Ints, order: Ints, ends: Ints) -> Floats:
    """Return the joint entropy of each row of `codes` and a grouping.

    The groups are consecutive spans of `order`, which end at the indices `ends`.
    """
    n_rows = len(order)
    entropies = np.zeros(len(codes))
    counts = np.zeros(codes.max() + 1, np.int64)
    terms = np.zeros(n_rows + 1)
    for count in range(1, n_rows + 1):
        terms[count] = -count / n_rows * np.log(count / n_rows)
    for feature in range(len(codes)):
        feature_codes = codes[feature]
        start = 0
        entropy = 0.0
        for end in ends:
            for index in range(start, end):
                counts[feature_codes[order[index]]] += 1
            for index in range(start, end):  # resetting a count ensures that it is added once
                code = feature_codes[order[index]]
                entropy += terms[counts[code]]
                counts[code] = 0
            start = end
        entropies[feature] = entropy
    return entropies


class EnsembleSelect(FeatureSelector):
    """Ensemble feature selection: the features that several selectors select most often on bootstraps.

    The bootstrap samples are stratified by class.
    """

    family = f"{FEATURE_SELECTION_BRANCH}: filter"
    paper = "Saeys, Inza & Larrañaga (2007)"

    selectors: Annotated[
        list[FeatureSelector],
        Field(min_length=1, description="The feature selectors whose selections are aggregated."),
    ] = [
        FilterSelect(),
        MultivariateFilter(),
    ]
    n_samples: Annotated[
        int, Field(ge=1, le=10_000, description="Number of bootstrap samples per selector.")
    ] = 5

    def _select_features(self, table: Table, count: int, rng: np.random.Generator) -> Ints:
        votes = np.zeros(table.schema.n_features)
        for _ in range(self.n_samples):
            sample = table[np.concatenate([rng.choice(rows, len(rows)) for rows in table.rows.values()])]
            for selector in self.selectors:
                selector_clone = selector.clone(n_features=selector.n_features or count)
                selector_clone.fit(table.schema, sample.X, sample.y, rng)
                votes[selector_clone.selected_features] += 1
        return find_smallest_indices(-votes, count, rng)
