"""A multilayer perceptron that is trained on mini-batches of new and replayed rows."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints, Schema, SearchRange
from skewstream.fast.compiler.hints import prefetch
from skewstream.fast.dense.blocks import (
    TILE_ROWS,
    SingleMatrix,
    compute_sqrt,
    keep_if_greater,
    multiply_matrices,
    round_up,
    sum_block,
)
from skewstream.fast.learner import CompiledLearner
from skewstream.fast.model import Model, Row
from skewstream.fast.random import Random, draw_seed
from skewstream.fast.simd.scan_blocks import (
    BLOCK_SIZE,
    Singles,
    fill_block,
    load_block,
    select_maximum,
    store_block,
)
from skewstream.fast.softmax import apply_softmax
from skewstream.fast.structs import Bools, Indices, Record, Struct, inlined
from skewstream.fast.watcher import DRIFT
from skewstream.learners.stacking.memory import MemoryCapacity, ReplayMemory
from skewstream.learners.stacking.scaling import RobustScaler

_MAX_EMBEDDINGS = 1024
"""The number of embeddings per nominal feature. Further categories share them."""
_MOMENTUM_RATE = 0.2
_MIN_SQUARE_RATE = 0.005
_FULL_QUOTA_SIZE = 8
"""A class with fewer stored rows is replayed less often than its quota."""
_TRANSPOSE_INTERVAL = 4
_LEAK = 0.02
"""The slope of the activation below 0, which lets an inactive unit recover after a concept drift."""
_WARMUP_ROWS = 32
"""At the start, the interval between steps grows by 1 after this many rows."""


class AdamSettings(Record):
    """The coefficients of one AdamW step."""

    step_size: float
    retention: float
    """The factor by which weight decay multiplies a weight."""
    averaging_rate: float
    square_rate: float


class WeightMatrix(Struct):
    """Trainable weights with their gradient, their AdamW moments and their moving average."""

    values: SingleMatrix
    averages: SingleMatrix
    gradients: SingleMatrix
    means: SingleMatrix
    squares: SingleMatrix

    def __init__(self, values: Floats) -> None:
        self.values = values.astype(np.float32)
        self.averages = self.values
        self.gradients = np.zeros_like(self.values)
        self.means = np.zeros_like(self.values)
        self.squares = np.zeros_like(self.values)

    def update_rows(self, first: int, stop: int, adam: AdamSettings) -> None:
        """Apply the gradient of the rows from `first` to before `stop`, and set it to 0."""
        step_size = fill_block(adam.step_size)
        retention = fill_block(adam.retention)
        averaging_rate = fill_block(adam.averaging_rate)
        square_rate = fill_block(adam.square_rate)
        momentum_rate = fill_block(_MOMENTUM_RATE)
        width = self.values.shape[1]
        for row in range(first, stop):
            values = self.values[row]
            averages = self.averages[row]
            gradients = self.gradients[row]
            means = self.means[row]
            squares = self.squares[row]
            for start in range(0, width, BLOCK_SIZE):
                # The offset keeps the moments and the weights of unused inputs from becoming subnormal.
                gradient = load_block(gradients, start) + fill_block(1e-12)
                mean = load_block(means, start)
                mean = mean + (gradient - mean) * momentum_rate
                square = load_block(squares, start)
                square = square + (gradient * gradient + fill_block(1e-12) - square) * square_rate
                value = load_block(values, start) * retention - step_size * mean / compute_sqrt(square)
                average = load_block(averages, start)
                store_block(averages, start, average + (value - average) * averaging_rate)
                store_block(values, start, value)
                store_block(means, start, mean)
                store_block(squares, start, square)
                store_block(gradients, start, fill_block(0.0))


class ReplayNetworkModel(Model):
    """The state of `ReplayNetwork`.

    A row is encoded as one index into `inputs` and one multiplier per feature. The last row of `inputs` is
    the bias of the first layer. The first unit of each hidden layer is fixed at 1, as the bias of the next.
    """

    memory: ReplayMemory
    scaler: RobustScaler
    first_inputs: Ints
    """The index into `inputs` of each feature's missing value, which its other inputs follow."""
    input_indices: Annotated[Indices, 2]
    """The encoding of each slot, followed by that of the row being predicted."""
    multipliers: SingleMatrix
    inputs: WeightMatrix
    hidden: WeightMatrix
    outputs: WeightMatrix
    transposed_hidden: SingleMatrix
    is_input_used: Bools
    batch_slots: Ints
    new_count: int
    first_activations: SingleMatrix
    second_activations: SingleMatrix
    first_deltas: SingleMatrix
    second_deltas: SingleMatrix
    output_deltas: SingleMatrix
    proba: Floats
    cumulative_quotas: Floats
    adam: AdamSettings
    random: Random
    step_count: int
    interval: int
    step_size: float
    weight_decay: float
    averaging_rate: float

    def __init__(self, settings: ReplayNetwork, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        self.memory = ReplayMemory(schema, settings.memory)
        self.scaler = RobustScaler(schema, self.memory)
        input_counts = 1 + np.clip(schema.cardinalities, 1, _MAX_EMBEDDINGS)
        self.first_inputs = np.cumsum(input_counts) - input_counts
        encoding_shape = (self.memory.capacity + 1, schema.n_features + 1)
        self.input_indices = np.full(encoding_shape, input_counts.sum(), np.uint32)
        self.multipliers = np.ones(encoding_shape, np.float32)

        width = round_up(settings.n_units, BLOCK_SIZE)
        inputs = rng.normal(0, (schema.n_features + 1) ** -0.5, (input_counts.sum() + 1, width))
        inputs[:-1] *= np.repeat(np.where(schema.cardinalities > 0, 0.3, 1.0), input_counts)[:, None]
        inputs[self.first_inputs] = 0
        self.inputs = WeightMatrix(inputs)
        self.hidden = WeightMatrix(rng.normal(0, width**-0.5, (width, width)))
        padded_class_count = round_up(schema.n_classes, TILE_ROWS)
        self.outputs = WeightMatrix(np.zeros((padded_class_count, width)))
        self.transposed_hidden = np.zeros((width, width), np.float32)
        self.is_input_used = np.zeros(len(inputs), np.bool_)

        batch_size = round_up(settings.interval + settings.n_replays, TILE_ROWS)
        self.batch_slots = np.zeros(batch_size, np.int64)
        self.first_activations = np.zeros((batch_size, width), np.float32)
        self.second_activations = np.zeros((batch_size, width), np.float32)
        self.first_deltas = np.zeros((batch_size, width), np.float32)
        self.second_deltas = np.zeros((batch_size, width), np.float32)
        self.output_deltas = np.zeros((batch_size, padded_class_count), np.float32)
        self.proba = np.zeros(schema.n_classes)
        self.cumulative_quotas = np.zeros(schema.n_classes)
        self.random.seed(draw_seed(rng))
        self.interval = settings.interval
        self.step_size = settings.step_size
        self.weight_decay = settings.weight_decay
        self.averaging_rate = 1 / settings.averaged_steps

    def _predict(self, x: Row) -> None:
        slot = self.memory.capacity
        self._encode_row(x.values, slot)
        first = self.first_activations[0]
        second = self.second_activations[0]
        self._apply_first_layer(self.inputs.averages, slot, first)
        hidden = self.hidden.averages
        for start in range(0, len(second), BLOCK_SIZE):
            even_sum = fill_block(0.0)
            odd_sum = even_sum
            for pair in range(len(first) // 2):
                even_sum = even_sum + fill_block(first[2 * pair]) * load_block(hidden[2 * pair], start)
                odd_sum = odd_sum + fill_block(first[2 * pair + 1]) * load_block(hidden[2 * pair + 1], start)
            store_block(second, start, even_sum + odd_sum)
        self._apply_output_layer(self.outputs.averages, second, self.votes)

    def _learn(self, x: Row, y: int, weight: float) -> None:
        if self.memory.add_error(y, 1 - self.votes_for(x)[y]):
            self.signal = DRIFT
        slot = self.memory.add_row(y, weight)
        if self.scaler.store_row(slot, x.values):
            for other_slot in range(self.memory.used_count):
                self._encode_row(self.scaler.rows[other_slot], other_slot)
        else:
            self._encode_row(x.values, slot)
        self.batch_slots[self.new_count] = slot
        self.new_count += 1
        if self.new_count >= min(self.interval, self.memory.row_count // _WARMUP_ROWS):
            self._draw_replayed_rows()
            self._run_forward_pass()
            self._run_backward_pass()
            self._update_weights()
            self.new_count = 0

    def _encode_row(self, values: Floats, slot: int) -> None:
        scaler = self.scaler
        indices = self.input_indices[slot]
        multipliers = self.multipliers[slot]
        for j in range(len(values)):
            index = self.first_inputs[j]
            multiplier = 1.0
            if not math.isnan(values[j]):
                if scaler.cardinalities[j]:
                    index += 1 + int(values[j]) % _MAX_EMBEDDINGS
                else:
                    index += 1
                    multiplier = scaler.scale_value(j, values[j])
            indices[j] = index
            multipliers[j] = multiplier

    @inlined
    def _apply_first_layer(self, weights: Singles, slot: int, activations: Singles) -> None:
        indices = self.input_indices[slot]
        multipliers = self.multipliers[slot]
        for start in range(0, len(activations), BLOCK_SIZE):
            total = fill_block(0.0)
            for j in range(len(indices)):
                total = total + fill_block(multipliers[j]) * load_block(weights[indices[j]], start)
            store_block(activations, start, select_maximum(total, total * fill_block(_LEAK)))
        activations[0] = 1.0

    @inlined
    def _apply_output_layer(self, weights: Singles, activations: Singles, proba: Floats) -> None:
        """Apply the second layer's activation function in place, and write the class probabilities."""
        activations[0] = 1.0
        for start in range(0, len(activations), BLOCK_SIZE):
            total = load_block(activations, start)
            store_block(activations, start, select_maximum(total, total * fill_block(_LEAK)))
        for c in range(len(proba)):
            products = fill_block(0.0)
            for start in range(0, len(activations), BLOCK_SIZE):
                products = products + load_block(activations, start) * load_block(weights[c], start)
            proba[c] = sum_block(products)
        apply_softmax(proba)

    def _draw_replayed_rows(self) -> None:
        """Fill the batch by systematic sampling of classes by quota, favouring each class's recent rows."""
        memory = self.memory
        total = 0.0
        for c in range(len(memory.quotas)):
            total += memory.quotas[c] * min(1.0, memory.queues[c].size / _FULL_QUOTA_SIZE)
            self.cumulative_quotas[c] = total
        spacing = total / (len(self.batch_slots) - self.new_count)
        position = spacing * (0.001 + 0.998 * self.random.draw_uniform())
        label = 0
        for index in range(self.new_count, len(self.batch_slots)):
            while self.cumulative_quotas[label] < position:
                label += 1
            position += spacing
            quantile = self.random.draw_bits(24) * 2.0**-24
            age = int(quantile * quantile * memory.queues[label].size)
            self.batch_slots[index] = memory.get_slot(label, age)
            prefetch(self.multipliers[self.batch_slots[index]])
            prefetch(self.input_indices[self.batch_slots[index]])

    def _run_forward_pass(self) -> None:
        """Compute the batch's activations, and the gradient of its weighted cross-entropy by the logits."""
        slots = self.batch_slots
        proba = self.proba
        for index in range(len(slots)):
            self._apply_first_layer(self.inputs.values, slots[index], self.first_activations[index])
        multiply_matrices(self.second_activations, self.first_activations, self.hidden.values, len(slots))
        for index in range(len(slots)):
            self._apply_output_layer(self.outputs.values, self.second_activations[index], proba)
            proba[self.memory.labels[slots[index]]] -= 1
            weight = self.memory.weights[slots[index]]
            for c in range(len(proba)):
                self.output_deltas[index, c] = weight * proba[c]

    def _run_backward_pass(self) -> None:
        slots = self.batch_slots
        class_count = len(self.proba)
        width = len(self.transposed_hidden)
        multiply_matrices(self.outputs.gradients, self.output_deltas.T, self.second_activations, class_count)
        multiply_matrices(
            self.second_deltas, self.output_deltas, self.outputs.values[:class_count], len(slots)
        )
        self._apply_activation_derivative(self.second_deltas, self.second_activations)
        multiply_matrices(self.hidden.gradients, self.first_activations.T, self.second_deltas, width)
        hidden = self.hidden.values
        transposed_hidden = self.transposed_hidden
        # The weights change slowly, so each step refreshes only some columns of the transpose.
        for row in range(self.step_count % _TRANSPOSE_INTERVAL, width, _TRANSPOSE_INTERVAL):
            for column in range(width):
                transposed_hidden[column, np.uint32(row)] = hidden[np.uint32(row), column]
        multiply_matrices(self.first_deltas, self.second_deltas, transposed_hidden, len(slots))
        self._apply_activation_derivative(self.first_deltas, self.first_activations)
        gradients = self.inputs.gradients
        is_input_used = self.is_input_used
        for index in range(len(slots)):
            indices = self.input_indices[slots[index]]
            multipliers = self.multipliers[slots[index]]
            for start in range(0, width, BLOCK_SIZE):
                delta = load_block(self.first_deltas[index], start)
                for j in range(len(indices)):
                    input_index = indices[j]
                    gradient = gradients[input_index]
                    store_block(
                        gradient, start, load_block(gradient, start) + fill_block(multipliers[j]) * delta
                    )
                    is_input_used[input_index] = True

    def _apply_activation_derivative(self, deltas: Singles, activations: Singles) -> None:
        for index in range(len(deltas)):
            for start in range(0, deltas.shape[1], BLOCK_SIZE):
                activation = load_block(activations[index], start)
                slope = keep_if_greater(fill_block(1 - _LEAK), activation, fill_block(0.0)) + fill_block(
                    _LEAK
                )
                store_block(deltas[index], start, load_block(deltas[index], start) * slope)
            deltas[index, 0] = 0.0

    def _update_weights(self) -> None:
        """Take an AdamW step, which skips the inputs that are not in the batch."""
        self.step_count += 1
        adam = self.adam
        adam.step_size = self.step_size
        adam.retention = 1 - self.step_size * self.weight_decay
        adam.square_rate = max(_MIN_SQUARE_RATE, 1 / self.step_count)
        adam.averaging_rate = max(self.averaging_rate, 8 / (self.step_count + 7))
        self.outputs.update_rows(0, len(self.proba), adam)
        self.hidden.update_rows(0, len(self.transposed_hidden), adam)
        for index in range(len(self.is_input_used)):
            if self.is_input_used[index]:
                self.is_input_used[index] = False
                self.inputs.update_rows(index, index + 1, adam)


class ReplayNetwork(CompiledLearner):
    """A network of two leaky ReLU layers, trained by AdamW on new rows and a class-aware replay memory.

    It is Skewstream's own, and a member of `skew_stack`. Classes are replayed in proportion to the square
    root of their share, so its probabilities overstate the minority class.
    """

    family = "algorithm level: class memories"

    n_units: Annotated[
        int, Field(ge=1, le=1024, description="The width of each layer, rounded up to a multiple of 32.")
    ] = 64
    memory: MemoryCapacity = 8192
    interval: Annotated[int, Field(ge=1, le=1024, description="The number of new rows per step.")] = 16
    n_replays: Annotated[int, Field(ge=1, le=4096, description="The number of replayed rows per step.")] = 48
    step_size: Annotated[
        float, Field(gt=0, le=0.1, description="AdamW's learning rate."), SearchRange(1e-3, 2e-2, log=True)
    ] = 0.01
    weight_decay: Annotated[
        float, Field(ge=0, le=5, description="AdamW's weight decay."), SearchRange(3e-3, 1.0, log=True)
    ] = 0.05
    averaged_steps: Annotated[
        int,
        Field(ge=1, le=10**6, description="The horizon, in steps, of the averaged weights that predict."),
        SearchRange(1, 100, log=True),
    ] = 32

    def build(self, schema: Schema, rng: np.random.Generator) -> Model:
        return ReplayNetworkModel(self, schema, rng)
