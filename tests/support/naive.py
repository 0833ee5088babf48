"""Naive reference implementations of the compiled blocks."""

import math

import numpy as np
from scipy.special import ndtr, xlogy


class NaiveAdwin:
    def __init__(self, delta):
        self.delta = delta
        self.buckets = []
        self.seen = 0  # lists of inputs, oldest first

    @property
    def window(self):
        return [value for bucket in self.buckets for value in bucket]

    def add(self, value):
        self.buckets.append([value])
        self.seen = self.seen + 1
        size = 1
        while len(same_size := [i for i, bucket in enumerate(self.buckets) if len(bucket) == size]) > 5:
            self.buckets[same_size[0]] += self.buckets.pop(same_size[1])
            size *= 2
        previous_count = len(self.buckets)
        while self.seen % 32 == 0 and self._has_cut():
            del self.buckets[0]
        return len(self.buckets) < previous_count

    def _has_cut(self):
        window = np.array(self.window)
        confidence = math.log(2 * math.log(len(window)) / self.delta)
        for cut in np.cumsum([len(bucket) for bucket in self.buckets]):
            older = window[:cut]
            newer = window[cut:]
            if min(len(older), len(newer)) >= 7:
                m = 1 / (len(older) - 4) + 1 / (len(newer) - 4)
                bound = math.sqrt(2 * m * window.var() * confidence) + 2 / 3 * m * confidence
                if abs(older.mean() - newer.mean()) > bound:
                    return True
        return False


def compute_squared_distances(pool, query, nominal):
    low = np.nanmin(pool, axis=0)
    high = np.nanmax(pool, axis=0)
    width = np.where(high > low, high - low, 1)
    rows = (pool - low) / width
    point = (query - low) / width
    known_values = np.where(np.isnan(rows), point, rows)
    differences = np.where(
        np.isnan(rows - point), np.maximum(known_values, 1 - known_values), abs(rows - point)
    )
    return (np.where(nominal, pool != query, np.nan_to_num(differences, nan=1.0)) ** 2).sum(axis=1)


def compute_entropy(weights):
    shares = weights / weights.sum() if weights.sum() else weights
    return -xlogy(shares, shares).sum() / math.log(2)


class NaiveTree:
    """A Hoeffding tree with majority-class leaves, which stores every row and recomputes all statistics.

    Unless `as_in_survey`, it imputes missing values and splits a class with two distinct values exactly.
    """

    def __init__(self, cardinalities, weights, grace_period, delta, as_in_survey):
        self.as_in_survey = as_in_survey
        self.cardinalities = cardinalities
        self.weights = weights
        self.grace = grace_period
        self.delta = delta
        self.rows = []
        self.get_branch = None
        self.rows_since_attempt = 0

    def find_node(self, x):
        if self.get_branch is None or (self.as_in_survey and np.isnan(x[self.feature])):
            return self
        value = self.compute_imputed_value(self.feature) if np.isnan(x[self.feature]) else x[self.feature]
        return self.children[int(self.get_branch(value))].find_node(x)

    def compute_imputed_value(self, j):
        values = np.array(self.rows)[:, j]
        values = values[~np.isnan(values)]
        return np.bincount(values.astype(int)).argmax() if self.cardinalities[j] else values.mean()

    def learn(self, x, y):
        leaf = self.find_node(x)
        if leaf.get_branch is None:
            leaf.rows.append([*x, y])
            leaf.weights[y] += 1
            leaf.rows_since_attempt += 1
            if leaf.rows_since_attempt >= self.grace:
                leaf.rows_since_attempt = 0
                leaf.try_split()

    def try_split(self):
        if np.count_nonzero(self.weights) < 2:
            return
        best = [
            max(self.generate_splits(j), key=lambda test: test[0]) for j in range(len(self.cardinalities))
        ]
        *_, second, first = sorted(range(len(best)), key=lambda j: best[j][0])
        bound = math.sqrt(math.log(1 / self.delta) / (2 * self.weights.sum()))
        if best[first][0] - best[second][0] > bound or bound < 0.05:
            self.feature = first
            (_, self.get_branch, branches) = best[first]
            self.children = [
                NaiveTree(self.cardinalities, w.copy(), self.grace, self.delta, self.as_in_survey)
                for w in branches
            ]

    def generate_splits(self, j):
        rows = np.array(self.rows)
        by_class = [rows[(rows[:, -1] == c) & ~np.isnan(rows[:, j]), j] for c in range(2)]
        totals = np.array([len(values) for values in by_class], float)
        missing = np.bincount(rows[np.isnan(rows[:, j]), -1].astype(int), minlength=2) * (
            not self.as_in_survey
        )
        imputed = self.compute_imputed_value(j)
        if self.cardinalities[j]:
            counts = np.array(
                [[np.sum(values == v) for values in by_class] for v in range(self.cardinalities[j])]
            )
            counts[imputed] += missing
            totals += missing
            yield self.compute_merit(counts), int, counts.astype(float)
            for v, left in enumerate(counts):
                branches = np.array([left, totals - left])
                yield self.compute_merit(branches), lambda value, v=v: value != v, branches
        else:
            for threshold in np.linspace(np.nanmin(rows[:, j]), np.nanmax(rows[:, j]), 12)[1:-1]:
                left = totals * [
                    estimate_share_below(values, threshold, self.as_in_survey) for values in by_class
                ]
                branches = np.array([left, totals - left])
                branches[int(imputed > threshold)] += missing
                yield (
                    self.compute_merit(branches),
                    lambda value, threshold=threshold: value > threshold,
                    branches,
                )

    def compute_merit(self, branches):
        shares = branches.sum(axis=1) / branches.sum()
        if np.sum(shares > 0.01) < 2:
            return -math.inf
        return compute_entropy(self.weights) - shares @ [compute_entropy(branch) for branch in branches]


def estimate_share_below(values, threshold, as_in_survey):
    if not len(values) or threshold < values.min():
        return 0.0
    if not as_in_survey and len(set(values)) == 2:
        return np.mean(values <= threshold)
    return 1.0 if threshold >= values.max() else ndtr((threshold - values.mean()) / values.std(ddof=1))
