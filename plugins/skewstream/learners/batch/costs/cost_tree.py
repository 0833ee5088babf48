"""A cost-sensitive decision tree (Sahin, Bulkan & Duman 2013)."""

import numpy as np

from platform_core import Floats
from skewstream.learners.batch.costs.costs import COST_SENSITIVE_BRANCH, CostSensitive
from skewstream.learners.batch.trees import cart
from skewstream.learners.batch.trees.decision_tree import CartLearner, MaxDepth, MinLeaf
from skewstream.tables import Table


class CostTree(CostSensitive, CartLearner):
    """A reconstruction of a decision tree that splits and prunes by misclassification cost.

    Ties in cost are broken by cost-weighted Gini impurity. Splits that do not reduce the cost are pruned
    bottom-up. A leaf predicts its cost-weighted class frequencies, with Laplace smoothing.
    """

    family = f"{COST_SENSITIVE_BRANCH}: cost-sensitive trees"
    paper = "Sahin, Bulkan & Duman (2013)"

    max_depth: MaxDepth = 10
    min_leaf: MinLeaf = 5

    def _grow_tree(self, table: Table) -> tuple[cart.CartTree, Floats]:
        tree = cart.grow_tree(
            self.apply_cost_weights(table), cart.ERROR, self.max_depth, self.min_leaf, self.rng
        )
        counts = tree.counts
        node_costs = counts.sum(axis=1) - counts.max(axis=1)
        for node in np.flatnonzero(~tree.is_leaf)[::-1]:  # children come after their parent
            right = tree.nodes["right"][node]
            if (split_cost := node_costs[right - 1] + node_costs[right]) < node_costs[node] * (1 - 1e-9):
                node_costs[node] = split_cost
            else:
                tree.prune_node(node)
        return tree, counts + (table.sizes > 0)
