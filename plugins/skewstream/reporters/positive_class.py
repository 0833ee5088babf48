"""The note that names the positive class of each binary stream."""

from collections import defaultdict
from collections.abc import Iterable

from platform_core.storage.run_record import Run
from platform_core.utils.text_format import format_list

_SYMMETRIC_METRICS = frozenset(
    {"accuracy", "auc", "brier", "g_mean", "kappa", "kappa_m", "kappa_t", "log_loss", "mcc", "sauc"}
    | {"ewmauc", "pmauc", "wmauc"}
)
_MAX_STREAMS = 8


def depends_on_positive_class(metric: str) -> bool:
    """Return whether swapping two classes may change the score named `metric`. Any plugin's metric may."""
    return metric.removeprefix("cumulative_").partition("(")[0] not in _SYMMETRIC_METRICS


def list_positive_class_notes(runs: Iterable[Run]) -> list[str]:
    """Return a note that names the positive class of each binary stream of `runs`, or no note."""
    streams_by_class: dict[str, dict[str, None]] = defaultdict(dict)
    for run in runs:
        if run.positive is not None:
            streams_by_class[run.positive][run.stream] = None
    cases = [f"{name!r} in {format_list(names, _MAX_STREAMS)}" for name, names in streams_by_class.items()]
    return [f"The positive class is {'; '.join(cases)}."] if cases else []
