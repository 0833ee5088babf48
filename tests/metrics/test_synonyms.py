"""The error for a metric's name in another library suggests its name here."""

import pytest

from platform_core import Metric, SpecError
from platform_core.registry import get_default_registry
from support.in_process import run_in_process
from support.reports import Centroids


@pytest.mark.parametrize(("synonym", "name"), [("F1", "f_measure"), ("ap", "aucprc"), ("tpr", "recall")])
def test_the_registry_and_reports_suggest_the_equivalent_of_a_synonym(synonym, name):
    with pytest.raises(SpecError, match=rf"Did you mean {name}\?"):
        get_default_registry().find_entry(synonym, Metric.kind)
    results = run_in_process("sea(length=600)", Centroids, metrics=[name])
    with pytest.raises(SpecError, match=rf"Did you mean {name}\?"):
        results.report("metric_over_time", metric=synonym)
