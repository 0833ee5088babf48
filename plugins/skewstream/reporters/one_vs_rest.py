"""The base class of reporters that use every prediction for one class against the others."""

from collections.abc import Iterator
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from platform_core import Floats, SpecError, Unsupported
from platform_core.errors import format_suggestion
from platform_core.storage.run_record import Run
from skewstream.reporters.base import SelectingReporter
from skewstream.reporters.rerun import collect_predictions
from skewstream.reporters.selection import Selection, count_class_sizes


class OneVsRestReporter(SelectingReporter):
    """A reporter of one class's scores in each learner's first finished seed."""

    display_group = "Thresholds and calibration"
    beyond_summary = "every prediction"

    positive: Annotated[
        str | int | None,
        Field(description="Class name; by default the positive class if binary, else the minority class."),
    ] = None

    def find_target_class(self, run: Run) -> int:
        """Return the index of the class that `positive` selects in `run`."""
        if self.positive is None and len(run.classes) == 2:
            return 1
        if self.positive is None:
            return int(np.argmin([size or np.inf for size in count_class_sizes(run)]))
        if (name := str(self.positive)) not in run.classes:
            raise SpecError(f"{run.stream} has no class {name!r}. {format_suggestion(name, run.classes)}")
        return run.classes.index(name)

    def iter_scores(
        self, selection: Selection, stream: str, target: int
    ) -> Iterator[tuple[str, Any, Floats]]:
        """Yield each learner on `stream`, the mask of the rows of class `target`, and that class's scores.

        A run that lacks either outcome, or cannot be repeated, adds a note to `selection` instead.
        """
        for learner, (run, *_) in selection.finished[stream].items():
            if not 0 < count_class_sizes(run)[target] < sum(count_class_sizes(run)):
                selection.add_note(
                    f"{stream} is left out: it needs instances of {run.classes[target]} and of another class."
                )
                continue
            try:
                y, proba, _ = collect_predictions(selection.results, run)
            except Unsupported as error:
                selection.add_note(str(error))
            else:
                yield learner, y == target, proba[:, target]
