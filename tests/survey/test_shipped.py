"""The shipped results, and the page made from them, are those of today's code."""

import re
import runpy
from pathlib import Path

import pytest

import skewstream as ss
from support.in_process import run_in_process

DOCS = Path(__file__).resolve().parents[2] / "docs"
RENEW = "The shipped results are stale. Renew them: python tests/benchmarks/study.py STORE"
ROWS = [
    ("hdvfdt", "survey/bin_static/agrawal-p05"),
    ("micfoal", "survey/bin_static/sine-p10"),
    ("ghvfdt", "survey/bin_flipping/random_tree-gradual"),
    ("oob", "survey/bin_difficulty/b40_r40-p10"),
    ("arf", "survey/bin_drift_static/sine-p10-sudden"),
    ("oadac2", "survey/bin_increasing/sea-sudden"),
    ("rose", "survey/bin_drift_increasing/mixed-gradual"),
    ("skew_stack", "survey/bin_static/sea-p10"),
    ("uob", "survey/multi_drift_dynamic/random_rbf-k3-gradual"),
]
REAL_ROWS = [
    ("c_smote", "phishing"),
    ("kue", "image_segments"),
    ("arf", "shuttle"),
    ("skew_stack", "phishing"),
    ("sgbt", "phishing"),
    ("sam_knn", "image_segments"),
]


@pytest.mark.parametrize(("learner", "stream"), ROWS + REAL_ROWS)
def test_a_shipped_run_can_be_made_again(learner, stream):
    [fresh] = run_in_process(stream, learner).runs
    [kept] = ss.survey_results(stream if "/" in stream else "real").filter(fresh.stream, learner, seed=1).runs
    assert (fresh.specs, fresh.parameters) == (kept.specs, kept.parameters), RENEW
    assert fresh.confusion == kept.confusion, RENEW
    # Another processor may round a probability otherwise, which reorders ties within an AUC.
    assert fresh.scores == pytest.approx(kept.scores, abs=1e-4), RENEW


def test_the_whole_study_is_shipped():
    runs = ss.survey_results().runs
    assert len({run.stream for run in runs}) == 469
    assert sum("duplicate_of" not in run.tags for run in runs) == 386 * 25 + 63 * 16, RENEW
    assert len(ss.survey_results("real")) == 3 * (19 * 33 + 11 * 22), RENEW


def test_the_findings_are_up_to_date_and_answered(monkeypatch):
    monkeypatch.syspath_prepend(DOCS)
    page = (DOCS / "findings.md").read_text(encoding="utf-8")
    renewed = runpy.run_path(str(DOCS / "findings.py"))["replace_tables"](page)
    assert renewed == page, "Run python docs/findings.py, and check the prose against the new tables."
    assert all((DOCS / image).exists() for image in re.findall(r"images/[\w.-]+", page))
    assert "ANSWER" not in page


def test_a_p_value_too_small_for_a_float_is_not_stated_as_zero():
    assert "p < 1e-300" in str(ss.survey_results().filter(n_classes=2).report("mean_rank").attrs)
