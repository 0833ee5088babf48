"""The asset negotiation generator."""

from functools import lru_cache, partial
from typing import Annotated

import numpy as np
from pydantic import Field

from platform_core import Feature, Floats, Ints, Schema
from skewstream.fast.jit import kernel
from skewstream.streams.generators.base import Generator, Noise, create_index_names
from skewstream.streams.generators.draws import RngState, draw_integer, draw_uniform
from skewstream.streams.generators.rejection import RowFiller

_CARDINALITIES = {"color": 8, "price": 8, "payment": 9, "amount": 8, "delay": 5}
_CLAUSES = {
    1: [{"price": 2, "amount": 3}, {"color": 3, "price": 0, "delay": 3}],
    2: [{"price": 3, "amount": 4, "delay": 3}],
    3: [{"price": 0, "payment": 0, "amount": 3}, {"color": 4, "price": 1, "payment": 1}],
    4: [{"color": 0, "payment": 3, "delay": 0}, {"color": 7, "price": 3, "delay": 0}],
    5: [{"color": 1, "payment": 2, "amount": 1, "delay": 2}, {"color": 2, "amount": 1, "delay": 2}],
}
_WILDCARD = -1


class AssetNegotiation(Generator):
    """Offers with five nominal features; class 0 holds those that match one of a buyer's clauses.

    Labels alternate before noise is applied. As in MOA, class 1 is any offer, even one that matches a clause.
    """

    paper = "Barddal, Gomes, Enembreck, Pfahringer & Bifet (2016)"
    function: Annotated[int, Field(ge=1, le=5, description="The buyer's set of clauses.")] = 1
    noise: Noise = 0.05

    @property
    def schema(self) -> Schema:
        return Schema(
            tuple(Feature(name, create_index_names(count)) for name, count in _CARDINALITIES.items()),
            create_index_names(2),
        )

    def create_filler(self) -> RowFiller:
        next_label = np.ones(1, np.int64)
        return partial(
            _draw_rows, self.create_rng(), *_enumerate_offers(self.function), self.noise, next_label
        )


@lru_cache
def _enumerate_offers(function: int) -> tuple[Ints, Ints, int]:
    """Return all possible offers, the clauses, and the number of matching offers, which come first."""
    offers = np.indices(tuple(_CARDINALITIES.values()), np.int8).reshape(len(_CARDINALITIES), -1).T
    clauses = np.array(
        [[clause.get(name, _WILDCARD) for name in _CARDINALITIES] for clause in _CLAUSES[function]]
    )
    is_match = ((offers[:, None] == clauses) | (clauses == _WILDCARD)).all(axis=2).any(axis=1)
    return np.concatenate([offers[is_match], offers[~is_match]]), clauses, int(is_match.sum())


@kernel
def _draw_rows(
    rng: RngState,
    offers: Ints,
    clauses: Ints,
    n_matching: int,
    noise: float,
    next_label: Ints,
    X: Floats,
    y: Ints,
) -> None:
    for i in range(len(y)):
        label = next_label[0]
        offer = draw_integer(rng, len(offers) if label else n_matching)
        for j in range(X.shape[1]):
            X[i, j] = offers[offer, j]
        if label and offer < n_matching:
            clause = draw_integer(rng, len(clauses))
            for j in range(X.shape[1]):
                if clauses[clause, j] != _WILDCARD:
                    X[i, j] = clauses[clause, j]
        y[i] = label ^ (draw_uniform(rng) < noise)
        next_label[0] = 1 - label
