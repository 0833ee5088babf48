"""Test the built-in components against the reference taxonomy."""

import re
import runpy
from pathlib import Path

import pytest

import skewstream as ss

PAGE = Path(__file__).resolve().parents[2] / "docs" / "taxonomy.py"
COLUMNS = {"run_time": "cpu_seconds", "memory": "model_bytes", "rows_used": "rows_used"}
RENAMED = {("naive_bayes", "2"): "gaussian_nb"}


@pytest.fixture(scope="module")
def built_in():
    return ss.components().query("plugin == 'skewstream' and kind not in ['generator', 'suite']")


@pytest.fixture(scope="module")
def catalog(shared):
    """The leaf, name, provider and tier of each method in the reference catalog."""
    methods = []
    leaf = ""
    for line in (shared / "spec" / "taxonomy.md").read_text(encoding="utf-8").splitlines():
        cells = [cell.strip() for cell in line.split("|")[1:-1]]
        if len(cells) == 6 and cells[5] in ("1", "2"):
            leaf = cells[0] or leaf
            names = cells[1]
            provider = cells[4]
            tier = cells[5]
            methods += [(leaf, RENAMED.get((n, tier), n), provider, tier) for n in re.findall(r"\w+", names)]
    assert len(methods) > 200
    return methods


def test_every_method_has_a_branch_and_a_leaf(built_in):
    assert built_in[~built_in.family.str.fullmatch(r"[^:]+: [^:]+")].name.tolist() == []


def test_every_first_tier_and_library_method_is_provided(catalog, built_in):
    expected = {name for _, name, provider, tier in catalog if tier == "1" or provider != "own"}
    assert expected - set(built_in.name) == set()


def test_the_cost_tables_show_the_summarys_columns():
    results = ss.run("sea(length=200)", "sliding_window(base=gaussian_nb)", workers=1)
    for reporter, column in COLUMNS.items():
        assert results.report(reporter).squeeze() == results.summary()[column].item() > 0


def test_mean_hardness_is_the_probability_that_the_true_class_did_not_get():
    table = ss.run("sea(length=300)", "naive_bayes", workers=1).report("hardness")
    trace = ss.test_then_train("naive_bayes", "sea(length=300)")
    assert table.hardness.tolist() == pytest.approx([1 - trace.proba[trace.y == c, c].mean() for c in (0, 1)])


def test_the_page_lists_exactly_the_methods_that_are_not_provided(catalog, built_in):
    cited = [name for name, *_ in runpy.run_path(str(PAGE))["NOT_PROVIDED"]]
    assert sorted(cited) == sorted({name for _, name, *_ in catalog} - {*built_in.name, *COLUMNS})


def test_each_method_is_under_its_leaf(catalog, built_in):
    methods = built_in[~built_in.family.str.startswith("evaluation")]
    leaves = dict(zip(methods.name, methods.family.str.partition(": ")[2], strict=True))
    assert [(name, leaves[name]) for leaf, name, *_ in catalog if leaves.get(name, leaf) != leaf] == []
