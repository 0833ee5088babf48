"""Base classes for active learners, which decide which labels to query."""

from typing import Any, cast

import numpy as np

from platform_core import Learner, Schema
from skewstream.fast.learner import model_of
from skewstream.fast.model import Model, Row
from skewstream.fast.structs import interpreted, virtual
from skewstream.fast.wrapper import Wrapper


class ActiveModel(Model):
    """An active learner. Subclasses implement `_predict`, `_decide` and `_learn_bought`.

    A label that the model did not query is never passed to it.

    Args:
        schema: The stream's features and classes.
    """

    seen_count: int
    queried_count: int
    has_decided: bool
    is_label_requested: bool

    @virtual
    def _decide(self, x: Row) -> bool:
        """Return whether to query the label of row `x`. `seen_count` already includes the row."""
        return True

    @virtual
    def _learn_bought(self, x: Row, y: int, weight: float) -> None:
        """Learn the row whose label was just queried. `queried_count` already includes it."""

    @virtual
    def _skip_label(self, x: Row) -> None:
        """Handle row `x`, whose label was not queried or is unavailable."""

    def wants_label(self, x: Row) -> bool:
        """Return whether to query the label of row `x`. `_decide` is called once per row."""
        if not self.has_decided:
            self.seen_count += 1
            self.is_label_requested = self._decide(x)
            self.has_decided = True
        return self.is_label_requested

    def _learn(self, x: Row, y: int, weight: float) -> None:
        if self.wants_label(x):
            self.queried_count += 1
            self._learn_bought(x, y, weight)
        else:
            self._skip_label(x)
        self.has_decided = False

    def _observe(self, x: Row) -> None:
        self.wants_label(x)
        self._skip_label(x)
        self.has_decided = False

    @interpreted
    def facts(self) -> dict[str, float]:
        """Return `label_share`, the fraction of rows whose label was queried."""
        return {"label_share": float(self.queried_count / max(1, self.seen_count))}


class ActiveWrapper(ActiveModel):
    """An active learner that delegates predictions to a base model.

    Subclasses implement `_decide` and `_learn_bought`, which can train the base model with `teach`.

    Args:
        base: The learner from which the base model is built.
        schema: The stream's features and classes.
        rng: The source of random seeds.
    """

    base: Model

    def __init__(self, base: Learner, schema: Schema, rng: np.random.Generator) -> None:
        super().__init__(schema)
        self.base = model_of(base, schema, rng)

    def _skip_label(self, x: Row) -> None:
        self.base.observe(x)

    # Reused from `Wrapper`, since a struct cannot inherit fields from two classes.
    _predict = cast(Any, Wrapper._predict)
    teach = cast(Any, Wrapper.teach)
