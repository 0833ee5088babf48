"""Classification rules evolved by genetic programming.

A rule is a full binary tree stored in an array, where node i has the children 2i + 1 and 2i + 2. A node is a
triple (operator, feature index, value). Any node may be a comparison, whose descendants are then ignored.
"""

from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints, Method, Schema, record_fallback
from skewstream.fast.jit import kernel
from skewstream.fast.structs import Bools
from skewstream.learners.wrapping import ClassWindow, UpdateChunkSize
from skewstream.tables import Table
from skewstream.tables.learner import normalise_rows
from skewstream.tables.periodic import PeriodicLearner
from skewstream.tables.table import create_empty_table, select_latest_per_class

AND, OR, AT_MOST, ABOVE, IS, IS_NOT = range(6)
_OPERATOR_NAMES = ("and", "or", "<=", ">", "is", "is not")
_LOGICAL_NODE_PROBABILITY = 0.6
"""The probability that a random internal node is a logical operator."""
RuleOperatorProbability = Annotated[float, Field(ge=0, le=1)]


@kernel
def evaluate_rules(rules: Floats, columns: Floats, is_match: Bools) -> None:
    """Write to `is_match[r, 0]` which rows match rule r. A comparison with a missing value is false."""
    for r in range(len(rules)):
        for node in range(rules.shape[1] - 1, -1, -1):
            operator = rules[r, node, 0]
            value = rules[r, node, 2]
            node_matches = is_match[r, node]
            if operator <= OR:
                left = is_match[r, 2 * node + 1]
                right = is_match[r, 2 * node + 2]
                for i in range(len(node_matches)):
                    node_matches[i] = left[i] & right[i] if operator == AND else left[i] | right[i]
            else:
                column = columns[int(rules[r, node, 1])]
                below = operator in (AT_MOST, IS_NOT)
                at = operator in (AT_MOST, IS)
                above = operator in (ABOVE, IS_NOT)
                for i in range(len(node_matches)):
                    x = column[i]
                    node_matches[i] = (below & (x < value)) | (at & (x == value)) | (above & (x > value))


def match_rules(rules: Floats, columns: Floats) -> Bools:
    """Return whether each rule matches each instance. `columns` has one row per feature."""
    is_match = np.empty((*rules.shape[:2], columns.shape[1]), np.bool_)
    evaluate_rules(np.ascontiguousarray(rules), columns, is_match)
    return is_match[:, 0]


def format_rule(rule: Floats, schema: Schema, node: int = 0) -> str:
    """Return the subtree of `rule` at index `node` as text."""
    operator = int(rule[node, 0])
    if operator <= OR:
        left = format_rule(rule, schema, 2 * node + 1)
        right = format_rule(rule, schema, 2 * node + 2)
        return f"({left} {_OPERATOR_NAMES[operator]} {right})"
    feature = schema.features[int(rule[node, 1])]
    value = rule[node, 2]
    categories = feature.categories
    value_text = categories[int(value)] if categories and not np.isnan(value) else f"{value:.6g}"
    return f"{feature.name} {_OPERATOR_NAMES[operator]} {value_text}"


class RuleSet(Method):
    """The fittest rules of each class. A class's vote is the total fitness of its matching rules."""

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes
        self.elite_rules: dict[int, tuple[Floats, Floats]] = {}

    def predict_proba(self, X: Floats) -> Floats:
        votes = np.zeros((len(X), self.n_classes))
        columns = np.array(X.T, np.float64, order="C")
        for label, (rules, fitness) in self.elite_rules.items():
            for is_match, rule_fitness in zip(match_rules(rules, columns), fitness, strict=True):
                votes[:, label] += rule_fitness * is_match
        return normalise_rows(votes)


class GpRules(PeriodicLearner):
    """A reconstruction of evolving rule-based classifiers: genetic programming finds rules for each class.

    A rule is an and/or tree of comparisons, and its fitness is sensitivity × specificity. The rules evolve on
    each chunk, extended by the most recent earlier instances of each class. `rules()` returns them as text.
    """

    family = "algorithm level: genetic programming"
    paper = "Cano & Krawczyk (2019)"

    population: Annotated[
        int, Field(ge=2, le=1000, description="The number of rules in each class's population.")
    ] = 25
    n_best: Annotated[
        int,
        Field(
            ge=1, description="The number of elite rules per class, which survive each generation and vote."
        ),
    ] = 5
    depth: Annotated[
        int, Field(ge=0, le=6, description="The maximum number of levels of 'and' and 'or' in a rule.")
    ] = 3
    generations: Annotated[
        int, Field(ge=1, le=10_000, description="The number of generations per chunk.")
    ] = 20
    crossover: Annotated[
        RuleOperatorProbability, Field(description="The probability of subtree crossover.")
    ] = 0.8
    mutation: Annotated[
        RuleOperatorProbability, Field(description="The probability of subtree mutation.")
    ] = 0.2
    window: ClassWindow = 100
    chunk_size: UpdateChunkSize = 500

    def validate(self) -> None:
        if self.n_best >= self.population:
            raise ValueError(f"n_best must be less than population ({self.population}), got {self.n_best}.")

    @property
    def period(self) -> int:
        return self.chunk_size

    def start(self, schema: Schema, rng: np.random.Generator) -> None:
        super().start(schema, rng)
        self._recent = create_empty_table(schema)
        self._rule_set = RuleSet(schema.n_classes)
        self._populations: dict[int, Floats] = {}
        self._subtrees = np.eye(2 ** (self.depth + 1) - 1, dtype=np.bool_)
        for node in range(len(self._subtrees) - 1, 0, -1):
            self._subtrees[(node - 1) // 2] |= self._subtrees[node]
        match_rules(np.empty((0, 1, 3)), np.empty((1, 1)))  # so that its compilation is not timed

    def rules(self) -> dict[str, list[str]]:
        """Return the voting rules as text, fittest first, keyed by class name."""
        return {
            self.schema.classes[label]: [format_rule(rule, self.schema) for rule in rules]
            for label, (rules, _) in sorted(self._rule_set.elite_rules.items())
        }

    def _update_model(self, X: Floats, y: Ints, weights: Floats) -> None:
        table = self._recent.with_appended_rows(X, y, weights)
        self._recent = select_latest_per_class(table, self.window)
        if len(table.classes) > 1:
            for label in table.classes:
                self._update_population(table, label)
            self.model = self._rule_set
        else:
            record_fallback("skipped_chunks")

    def _update_population(self, table: Table, label: int) -> None:
        """Evolve the population of class `label` on `table`, and store its elite rules."""
        columns = table.X.T.copy()
        is_positive = table.y == label
        row_weights = np.column_stack([is_positive, ~is_positive]) * table.weights[:, None]
        row_weights /= row_weights.sum(axis=0)

        def sort_by_fitness(rules: Floats) -> tuple[Floats, Floats]:
            sensitivity, false_positive_rate = (match_rules(rules, columns) @ row_weights).T
            fitness = sensitivity * np.maximum(0.0, 1 - false_positive_rate)
            order = np.argsort(-fitness, kind="stable")
            return rules[order], fitness[order]

        n_children = self.population - self.n_best
        if label not in self._populations:
            self._populations[label] = self._generate_rules(table, self.population)
        rules, fitness = sort_by_fitness(self._populations[label])
        mutants = self._generate_rules(table, self.generations * n_children)
        # The rules are sorted by fitness, so the lower index wins a binary tournament.
        parents = self.rng.integers(self.population, size=(2, self.generations, 2, n_children)).min(axis=0)
        crossed = self._draw_subtree_masks(self.crossover)
        mutated = self._draw_subtree_masks(self.mutation)
        for g, (first_parents, second_parents) in enumerate(parents):
            children = np.where(crossed[g], rules[second_parents], rules[first_parents])
            children = np.where(mutated[g], mutants[g :: self.generations], children)
            rules, fitness = sort_by_fitness(np.concatenate([rules[: self.n_best], children]))
        self._populations[label] = rules
        self._rule_set.elite_rules[label] = rules[: self.n_best], fitness[: self.n_best]

    def _draw_subtree_masks(self, probability: float) -> Bools:
        """Return a node mask per generation and child: a random subtree with `probability`, else empty."""
        shape = self.generations, self.population - self.n_best
        masks: Bools = self._subtrees[self.rng.integers(len(self._subtrees), size=shape)]
        return masks[..., None] & (self.rng.random(shape) < probability)[..., None, None]

    def _generate_rules(self, table: Table, count: int) -> Floats:
        """Return `count` random rules, which compare non-constant features with values from random rows."""
        rng = self.rng
        shape = (count, len(self._subtrees))
        varying = table.varying_features
        features = rng.choice(varying if len(varying) else self.schema.n_features, size=shape)
        is_logical = (rng.random(shape) < _LOGICAL_NODE_PROBABILITY) & (np.arange(shape[1]) < shape[1] // 2)
        operators = np.where(is_logical, AND, np.where(self.schema.cardinalities[features], IS, AT_MOST))
        values = table.X[rng.integers(len(table), size=shape), features]
        return np.stack([operators + rng.integers(2, size=shape), features, values], axis=-1)
