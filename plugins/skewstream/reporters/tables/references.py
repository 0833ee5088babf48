"""The references of the components that an experiment used."""

from typing import Annotated

from pydantic import Field

from platform_core import Component
from platform_core.results import Results
from platform_core.storage.run_record import SummaryRun
from skewstream.citations.bibtex_file import format_bibtex_file, list_gaps
from skewstream.citations.lookup import Citation, find_citation, load_references
from skewstream.citations.usage import list_used_components
from skewstream.reporters.base import Names, SelectingReporter, titled
from skewstream.reporters.lazy_imports import pd

_STREAM_KINDS = {"real data": "data set", "scenario": "scenario"}
_UNAVAILABLE = Citation([], ["its class is not registered in this process"])


class References(SelectingReporter):
    """A table of the references of the methods, data and metrics that the runs used. It saves as .bib."""

    display_group = "Overview"
    family = "evaluation: tables"

    include: Annotated[
        Names, Field(description="Further components or citation keys to cite, such as friedman.")
    ] = None

    def report_runs(self, results: Results) -> pd.DataFrame:
        citations = {
            f"{_describe_kind(kind, component)} {name}": find_citation(component)
            if component
            else _UNAVAILABLE
            for kind, name, component in list_used_components(results)
        }
        if any(run.tuning for run in results.runs):
            citations["tuning"] = Citation([load_references()["akiba2019optuna"]], [])
        for name in self.include or ():
            if name in load_references():
                citations[f"key {name}"] = Citation([load_references()[name]], [])
            else:
                included = results.registry.find_entry(name).component
                citations[f"{_describe_kind(included.kind, included)} {included.name}"] = find_citation(
                    included
                )
        rows = [
            (subject, reference.key, reference.to_text())
            for subject, citation in citations.items()
            for reference in citation.references
        ]
        table = pd.DataFrame(rows, columns=["component", "key", "reference"])
        notes = list_gaps(citations)
        if any(isinstance(run, SummaryRun) for run in results.runs):
            notes.append(
                "The shipped runs are Skewstream's results on the survey's benchmarks, not the survey's."
            )
        return titled(table, "References", notes, bibtex=format_bibtex_file(citations))


def _describe_kind(kind: str, component: type[Component] | None) -> str:
    """Return `kind`, except for the streams that are no generators, although that is their kind."""
    return _STREAM_KINDS.get(component.family, kind) if component else kind
