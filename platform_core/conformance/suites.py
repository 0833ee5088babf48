"""Conformance checks of benchmark suites."""

from collections import Counter

from platform_core.conformance.checklist import Checklist, expect_true
from platform_core.conformance.streams import expect_valid_block, read_first_rows
from platform_core.contracts import Stream, Suite
from platform_core.errors import Unsupported


class SuiteChecks(Checklist):
    contract = Suite

    def check_ids(self) -> None:
        """Return a list of distinct ids from `ids`, each written `family/name`."""
        ids = Counter(self.component.ids())
        expect_true(ids, "ids returned no benchmarks.")
        for benchmark, count in ids.items():
            expect_true(count == 1, f"{benchmark!r} is listed {count} times.")
            expect_true(all(benchmark.partition("/")), f"id {benchmark!r} is not family/name.")

    def check_builds(self) -> None:
        """Return a `Stream` from `build` for every id, with the same parameters each time."""
        self.require_check(self.check_ids)
        for benchmark, stream in self.component.items():
            expect_true(isinstance(stream, Stream), f"{benchmark} is a {type(stream).__name__}.")
            expect_true(
                stream.to_resolved_dict() == self.component[benchmark].to_resolved_dict(),
                f"{benchmark} varies.",
            )

    def check_rows(self) -> str:
        """Return streams that pass the stream checks. Raise `Unsupported` if the data is unavailable."""
        self.require_check(self.check_builds)
        one_per_family = {benchmark.partition("/")[0]: benchmark for benchmark in self.component}
        unavailable = []
        for benchmark in one_per_family.values():
            stream = self.component[benchmark]
            try:
                expect_valid_block(stream.schema, read_first_rows(stream, 100, n_rows=100))
            except Unsupported:
                unavailable.append(benchmark)
        return f"not read, as their data is unavailable: {', '.join(unavailable)}." if unavailable else ""
