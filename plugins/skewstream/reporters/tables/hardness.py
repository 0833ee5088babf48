"""A table of instance hardness by class."""

import numpy as np

from skewstream.reporters.base import SelectingReporter, titled
from skewstream.reporters.lazy_imports import pd
from skewstream.reporters.rerun import collect_predictions
from skewstream.reporters.selection import Selection
from skewstream.tables import hardness as row_hardness


class Hardness(SelectingReporter):
    """The mean hardness of each class's test rows for each learner."""

    display_name = "Hardness by class"
    display_group = "Model inspection"
    family = "evaluation: data difficulty"
    paper = "Liu, Cao, Gao, Bian, Chen, Chang & Liu (2020)"
    beyond_summary = "every prediction"

    hardness: row_hardness.HardnessFunction = "absolute"

    def build(self, selection: Selection) -> pd.DataFrame:
        rows = []
        for stream, learners in selection.finished.items():
            for learner, (run, *_) in learners.items():
                y, proba, _ = collect_predictions(selection.results, run)
                values = row_hardness.compute_hardness(proba[np.arange(len(y)), y], self.hardness)
                for label in np.unique(y):
                    class_values = values[y == label]
                    rows.append((stream, learner, run.classes[label], len(class_values), class_values.mean()))
        table = pd.DataFrame(rows, columns=["stream", "learner", "class", "rows", "hardness"])
        return titled(table, "Mean hardness, first seed", selection.notes)
