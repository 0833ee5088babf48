"""Evaluation protocols: which rows and labels a learner receives, and when it is tested."""

from platform_core import Protocol, hookimpl
from skewstream.protocols.chunk_prequential import ChunkPrequential
from skewstream.protocols.delayed_labels import DelayedLabels
from skewstream.protocols.holdout import Holdout
from skewstream.protocols.label_budget import LabelBudget
from skewstream.protocols.labelled_fraction import LabelledFraction
from skewstream.protocols.prequential import Prequential


@hookimpl
def register_protocols() -> list[type[Protocol]]:
    return [Holdout, Prequential, ChunkPrequential, DelayedLabels, LabelledFraction, LabelBudget]
