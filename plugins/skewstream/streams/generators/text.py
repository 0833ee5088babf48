"""The bag-of-words sentiment generator."""

from functools import lru_cache, partial
from statistics import NormalDist
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Floats, Ints, Schema
from skewstream.fast.jit import kernel
from skewstream.streams.generators.base import Generator, ModelSeed, create_schema
from skewstream.streams.generators.draws import GuideTable, RngState, draw_item
from skewstream.streams.generators.java_random import JavaRandom
from skewstream.streams.generators.rejection import RowFiller

_MEAN_LENGTH = 15
_MAX_LENGTH = 150


class Text(Generator):
    """Short messages as bags of words, labelled by whether positive or negative words are more frequent.

    Two defects of MOA are reproduced: about a third of the words never occur, and the words of a tied attempt
    stay in the row. The natural class frequencies vary widely with `model_seed`.
    """

    paper = "Bifet, Holmes & Pfahringer (2011)"
    model_seed: ModelSeed = 1
    n_words: Annotated[int, Field(ge=2, le=100_000, description="Number of words, one feature each.")] = 1000

    def validate(self) -> None:
        polarities = self._get_polarities()
        if not polarities.any():
            raise ValueError("no word of this model has a polarity. Choose another model_seed or more words.")
        super().validate()

    def can_generate(self, label: int) -> bool:
        return (-1 if label else 1) in self._get_polarities()

    @property
    def schema(self) -> Schema:
        return _create_word_schema(self.n_words)

    def create_filler(self) -> RowFiller:
        length_cdf = [NormalDist(_MEAN_LENGTH, _MEAN_LENGTH).cdf(length) for length in range(2, _MAX_LENGTH)]
        lengths = GuideTable.from_weights(np.diff([0.0, 0.0, *length_cdf]))
        return partial(
            _draw_rows,
            self.create_rng(),
            lengths,
            GuideTable.from_weights(_compute_frequencies(self.n_words)),
            self._get_polarities(),
        )

    def _get_polarities(self) -> Ints:
        return _draw_polarities(self.model_seed, self.n_words) * (_compute_frequencies(self.n_words) > 0)


@lru_cache(maxsize=8)
def _create_word_schema(n_words: int) -> Schema:
    return create_schema(0, n_nominal=n_words, n_values=2)


@lru_cache(maxsize=64)
def _draw_polarities(model_seed: int, n_words: int) -> Ints:
    """Return the polarity of each word, indexed by rank from 1: 1 positive, -1 negative, 0 neutral."""
    rng = JavaRandom(model_seed)
    draws = np.array([1.0, *(rng.draw_uniform() for _ in range(n_words))])
    return np.select([draws < 0.1, draws < 0.2], [1, -1], 0)


@lru_cache(maxsize=8)
def _compute_frequencies(n_words: int) -> Floats:
    """Return Zipf weights, each moved to the last index that a binary search for its rank probes."""
    frequencies = np.zeros(n_words + 1)
    for rank in range(1, n_words + 1):
        low = 1
        high = n_words
        probe = 0
        while low <= high:
            probe = (low + high) // 2
            if probe < rank:
                low = probe + 1
            else:
                high = probe - 1
        frequencies[probe] += rank**-1.5
    return frequencies


@kernel
def _draw_rows(
    rng: RngState, lengths: GuideTable, ranks: GuideTable, polarities: Ints, X: Floats, y: Ints
) -> None:
    for i in range(len(y)):
        for j in range(X.shape[1]):
            X[i, j] = 0.0
        polarity_sum = 0
        while polarity_sum == 0:
            for _ in range(draw_item(rng, lengths, 0)):
                rank = draw_item(rng, ranks, 0)
                polarity_sum += polarities[rank]
                if rank < X.shape[1]:
                    X[i, rank] = 1.0
        y[i] = polarity_sum < 0
