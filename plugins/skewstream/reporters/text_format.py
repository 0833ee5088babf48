"""Display names of metrics, columns, streams and learners."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import takewhile

from platform_core.runner.aggregation import CUMULATIVE_HINT, TIME_PER_INSTANCE
from platform_core.utils.text_format import format_count

DISPLAY_GROUPS = (
    "Overview",
    "Over time and drift",
    "Ranks and significance",
    "Sweeps and ablations",
    "Costs and trade-offs",
    "Classes",
    "Thresholds and calibration",
    "Model inspection",
)
"""The values of `Reporter.display_group` among the built-in reporters, in menu order."""

_TITLES = {
    "accuracy": "Accuracy",
    "recall": "Recall",
    "specificity": "Specificity",
    "precision": "Precision",
    "f_measure": "F-measure",
    "g_mean": "G-mean",
    "gm_pr": "GM of precision and recall",
    "kappa": "Kappa",
    "kappa_m": "Kappa-M",
    "kappa_t": "Kappa-T",
    TIME_PER_INSTANCE: "µs per instance",
    "sauc": "sAUC",
    "cpu_seconds": "CPU seconds",
    "ram_hours": "RAM-hours",
    "model_bytes": "Model bytes",
    "imbalance_ratio": "imbalance ratio",
} | {name: name.upper() for name in ("mcc", "auc", "pmauc", "wmauc", "ewmauc", "aucprc")}
_HEADERS = {
    "p_value": "p-value",
    "p_better": "P(better)",
    "p_equivalent": "P(equivalent)",
    "p_worse": "P(worse)",
    "model_bytes": "Model size",
    "mean": "Mean",
    "mean_rank": "Mean rank",
}
_FILE_SPEC = re.compile(r'file\(path="(?:[^"]*[/\\])?([^"/\\]+)"(?:, (.*))?\)')
_TARGET_NOTE = re.compile(r""": The target is ('[^']*'|"[^"]*")\.$""")


def format_title(name: str) -> str:
    """Return the display name of the column `name`, as in "G-mean" for `g_mean`."""
    if name.startswith("cumulative_"):
        return f"Cumulative {format_title(name.removeprefix('cumulative_'))}"
    return _TITLES.get(name, name)


def format_header(name: str, is_identifier: bool = True) -> str:
    """Return the heading of the column `name` in print. Other names become words only if `is_identifier`."""
    title = _HEADERS.get(name) or format_title(name)
    if is_identifier and re.fullmatch(r"[a-z_ ]+", title):
        return title.replace("_", " ").capitalize()
    return title


def format_count_range(counts: Collection[int], noun: str) -> str:
    """Return the range of `counts` followed by `noun`, as in `2 to 5 seeds`, or `5 seeds` if all equal."""
    prefix = f"{min(counts)} to " if min(counts) < max(counts) else ""
    return prefix + format_count(max(counts), noun)


def format_bytes(byte_count: float) -> str:
    """Return `byte_count` with three significant digits and a decimal unit, as in `1.25 MB`."""
    rounded = float(f"{byte_count:.3g}")
    exponent = sum(abs(rounded) >= 1000**power for power in range(1, 5))
    return f"{rounded / 1000**exponent:g} {('B', 'kB', 'MB', 'GB', 'TB')[exponent]}"


def shorten_names(names: Iterable[str], max_length: int) -> dict[str, str]:
    """Return a distinct abbreviation of each of `names`, longer than `max_length` only to stay distinct."""
    base_names = {
        name: name if len(name) <= max_length else _FILE_SPEC.sub(_format_file, name) for name in names
    }
    base_counts = Counter(base_names.values())
    base_names = {name: base if base_counts[base] == 1 else name for name, base in base_names.items()}
    short_names = {name: _elide_text(base, max_length, len(base)) for name, base in base_names.items()}
    while True:
        counts = Counter(short_names.values())
        if not (ambiguous := [name for name, short in short_names.items() if counts[short] > 1]):
            return short_names
        for short in {short_names[name] for name in ambiguous}:
            group = [name for name in ambiguous if short_names[name] == short]
            difference_index = _count_common_prefix([base_names[name] for name in group])
            short_names |= {
                name: _elide_text(base_names[name], max_length, difference_index) for name in group
            }
        max_length += 4


def _count_common_prefix(texts: list[str]) -> int:
    return len(list(takewhile(lambda chars: len(set(chars)) == 1, zip(*texts, strict=False))))


def _format_file(match: re.Match[str]) -> str:
    return f"{match[1]} ({match[2]})" if match[2] else match[1]


def _elide_text(text: str, max_length: int, visible_index: int) -> str:
    """Return the head of `text` and its part around `visible_index`, with ellipses for the rest."""
    if len(text) <= max_length:
        return text
    head_length = max_length // 2
    part_length = max_length - head_length - 1
    start = min(max(visible_index - part_length // 2, head_length), len(text) - part_length)
    part = text[start:] if start + part_length == len(text) else f"{text[start : start + part_length - 1]}…"
    return f"{text[:head_length]}…{part}"


def remove_routine_notes(notes: Iterable[str], keeps_targets: bool = False) -> list[str]:
    """Return `notes` without the hint on cumulative scores and, unless `keeps_targets`, the targets."""
    kept_notes = (note for note in notes if keeps_targets or not _TARGET_NOTE.search(note))
    return [note.replace(f" {CUMULATIVE_HINT}", "") for note in kept_notes]
