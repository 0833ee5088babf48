"""The CART decision tree as a batch learner."""

from typing import Annotated, Literal

from pydantic import Field

from platform_core import Floats
from skewstream.learners.batch.trees import cart
from skewstream.tables import Table
from skewstream.tables.learner import TableLearner, normalise_rows

MaxDepth = Annotated[int | None, Field(ge=1, description="Maximum depth of a tree; None for no limit.")]
MinLeaf = Annotated[int, Field(ge=1, description="Minimum number of rows in a leaf.")]


class CartLearner(TableLearner):
    """Base class of learners that consist of one binary tree. A subclass implements `_grow_tree`."""

    def _grow_tree(self, table: Table) -> tuple[cart.CartTree, Floats]:
        """Return the tree for `table`, and the unnormalised class probabilities of each node."""
        raise NotImplementedError

    def _fit(self, table: Table) -> None:
        self.tree, votes = self._grow_tree(table)
        self.node_proba = normalise_rows(votes)

    def _proba(self, X: Floats) -> Floats:
        return cart.lookup_leaf_values(self.tree.nodes, self.node_proba, X)


class DecisionTree(CartLearner):
    """CART decision tree, the default base learner of the batch and chunk ensembles.

    A nominal split separates one category from the rest. Missing values go to the child that gives the lower
    impurity.
    """

    family = "batch learners and ensembles: base learners"
    paper = "Breiman, Friedman, Olshen & Stone (1984)"

    max_depth: MaxDepth = 10
    min_leaf: MinLeaf = 1
    criterion: Annotated[
        Literal["gini", "entropy"], Field(description="The impurity measure that splits minimise.")
    ] = "gini"

    def _grow_tree(self, table: Table) -> tuple[cart.CartTree, Floats]:
        criterion = cart.GINI if self.criterion == "gini" else cart.ENTROPY
        tree = cart.grow_tree(table, criterion, self.max_depth, self.min_leaf, self.rng)
        return tree, tree.counts
