"""Cost-sensitive backpropagation (Kukar & Kononenko 1998)."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints
from skewstream.fast.jit import kernel
from skewstream.learners.batch.classic import BatchLearningRate, HiddenUnitCount, MaxEpochs
from skewstream.learners.batch.costs.costs import COST_SENSITIVE_BRANCH, CostSensitive
from skewstream.tables import Encoding, Table
from skewstream.tables.learner import normalise_rows


class CostMlp(CostSensitive):
    """A multilayer perceptron with class costs in its loss, learning rate, targets or probabilities.

    It has one hidden layer and one sigmoid output per class, and is trained by stochastic gradient descent.
    """

    family = f"{COST_SENSITIVE_BRANCH}: cost-sensitive networks"
    paper = "Kukar & Kononenko (1998)"

    place: Annotated[
        Literal["loss", "rate", "targets", "probabilities"],
        Field(description="The quantity that the class costs scale."),
    ] = "loss"
    hidden: HiddenUnitCount = 32
    epochs: MaxEpochs = 200
    rate: BatchLearningRate = 0.01

    def _fit(self, table: Table) -> None:
        costs = self.compute_class_costs(table)
        is_present = table.sizes > 0
        relative_costs = costs / costs.max()
        self._output_scales = is_present * (costs if self.place == "probabilities" else 1.0)
        targets = np.diag(relative_costs if self.place == "targets" else np.ones(len(costs)))[table.y]
        weights = self.apply_cost_weights(table).weights if self.place == "loss" else table.weights
        weights = weights / weights.mean() * (relative_costs[table.y] if self.place == "rate" else 1.0)
        # A row with a weight above 1 takes several smaller steps per epoch, since one step would overshoot.
        step_counts = np.ceil(weights - 1e-9).clip(min=1).astype(np.int64)
        rows = np.repeat(np.arange(len(table)), step_counts)
        rates = self.rate * weights / step_counts
        self._encoding = Encoding(self.schema, table.X)
        inputs = self._build_inputs(table.X)
        self._hidden_weights = self.rng.normal(0, inputs.shape[1] ** -0.5, (inputs.shape[1], self.hidden))
        self._output_weights = self.rng.normal(0, self.hidden**-0.5, (len(costs), self.hidden + 1))
        for _ in range(self.epochs):
            _train_epoch(
                self._hidden_weights, self._output_weights, inputs, targets, rates, self.rng.permutation(rows)
            )

    def _build_inputs(self, X: Floats) -> Floats:
        """Return the encoded rows of `X`, with a bias column appended."""
        return np.hstack([self._encoding.encode(X), np.ones((len(X), 1))])

    def _proba(self, X: Floats) -> Floats:
        pre_activations = self._build_inputs(X) @ self._hidden_weights
        logits = (
            pre_activations / (1 + np.abs(pre_activations)) @ self._output_weights[:, :-1].T
            + self._output_weights[:, -1]
        )
        return normalise_rows(np.exp(-np.logaddexp(0, -logits)) * self._output_scales)


@kernel
def _train_epoch(
    hidden_weights: Floats, output_weights: Floats, inputs: Floats, targets: Floats, rates: Floats, rows: Ints
) -> None:
    """Take one gradient step on the cross-entropy for each of `rows`, updating both weight matrices.

    The hidden layer has softsign units, followed by a bias unit.
    """
    n_hidden = hidden_weights.shape[1]
    hidden = np.ones(n_hidden + 1)
    hidden_gradients = np.empty(n_hidden + 1)
    for row in rows:
        hidden[:n_hidden] = 0.0
        hidden_gradients[:] = 0.0
        for feature in range(len(hidden_weights)):
            value = inputs[row, feature]
            for unit in range(n_hidden):
                hidden[unit] += value * hidden_weights[feature, unit]
        for unit in range(n_hidden):
            hidden[unit] /= 1 + abs(hidden[unit])
        for label in range(len(output_weights)):
            logit = 0.0
            for unit in range(n_hidden + 1):
                logit += hidden[unit] * output_weights[label, unit]
            error = rates[row] * (1 / (1 + np.exp(-logit)) - targets[row, label])
            for unit in range(n_hidden + 1):
                hidden_gradients[unit] += error * output_weights[label, unit] * (1 - abs(hidden[unit])) ** 2
                output_weights[label, unit] -= error * hidden[unit]
        for feature in range(len(hidden_weights)):
            value = inputs[row, feature]
            for unit in range(n_hidden):
                hidden_weights[feature, unit] -= value * hidden_gradients[unit]
