"""Saving reports in each file format."""

import io
import json
from html.parser import HTMLParser

import altair as alt
import pandas as pd
import pytest

import skewstream as ss
from platform_core import SkewstreamError, SpecError
from support.reports import make_kappa_results, make_results, make_run

TWO_BY_TWO = {"s": {"a": 0.9, "b": -0.25}, "t": {"a": 0.2, "b": 0.3}}


def render_text(report, format):
    return ss.to_bytes(report, format).decode()


def test_the_best_of_each_stream_is_bold_also_after_sorting():
    results = make_kappa_results(TWO_BY_TWO)
    summary = results.report("summary", metrics="kappa").sort_values("kappa")
    assert render_text(summary, "md").splitlines()[4:-2] == [
        "| s | b | 1 | -0.250 |",
        "| t | a | 1 | 0.200 |",
        "| t | b | 1 | **0.300** |",
        "| s | a | 1 | **0.900** |",
    ]
    assert render_text(results.report("score_table"), "tex").splitlines()[1:-1] == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"stream & a & b \\",
        r"\midrule",
        r"s & \textbf{0.900} & $-$0.250 \\",
        r"t & 0.200 & \textbf{0.300} \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


def test_names_are_escaped():
    table = pd.DataFrame({"=name": ["=1+1", "-1", "a|b_c *d*\n<i>", r"[50%] \input{x} #&"], "score": -0.5})
    read = pd.read_csv(io.BytesIO(ss.to_bytes(table, "csv")))
    assert read["'=name"].tolist() == ["'=1+1", *table["=name"][1:]]
    assert read["score"].tolist() == [-0.5] * 4
    assert r"| a\|b_c \*d\* \<i\> |" in render_text(table, "md")
    assert r"{[}50\%{]} \textbackslash{}input\{x\} \#\& &" in render_text(table, "tex")


def test_notes_reach_every_format(tmp_path, caplog):
    table = make_kappa_results({"s": {"a": 0.9, "b": 0.1}, "t": {"a": 0.2}}).report("mean_rank")
    for format in ss.formats(table):
        caplog.clear()
        saved = ss.save(table, tmp_path / "new" / f"ranks.{format}").read_text("utf-8")
        assert "Missing, and left out: b on t" in (caplog.text if format == "csv" else saved)


@pytest.mark.parametrize(("format", "start"), {"svg": b"<svg", "PDF": b"%PDF", "png": b"\x89PNG"}.items())
def test_chart_formats(tmp_path, format, start):
    chart = make_kappa_results(TWO_BY_TWO).report("metric_scatter")
    assert ss.save(chart, tmp_path / f"chart.{format}").read_bytes().startswith(start)


def test_a_plugins_chart_is_saved_whatever_its_rows():
    chart = alt.Chart(pd.DataFrame({"x": range(6000)})).mark_tick().encode(x="x")
    assert [len(rows) for rows in json.loads(render_text(chart, "json"))["datasets"].values()] == [6000]


def test_an_unsupported_save_raises_and_keeps_the_existing_file(tmp_path):
    results = make_kappa_results(TWO_BY_TWO)
    file = tmp_path / "table.png"
    file.write_text("kept")
    with pytest.raises(SpecError, match=r"Use \.csv, \.md, \.tex, \.html"):
        ss.save(results.report("summary"), file)
    with pytest.raises(SpecError, match="Results cannot be saved"):
        ss.save(results, file)
    with pytest.raises(SkewstreamError, match="Cannot write"):
        ss.save(results.report("summary"), file / "table.csv")
    assert file.read_text() == "kept"


class PageParser(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.tags = []
        self.links = []
        self.texts = []
        self.feed(markup)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_html_report_is_one_file_with_escaped_names():
    name = "</script><marquee>$x"
    results = make_kappa_results({name: {name: 0.9, "b": 0.1}, "t": {name: 0.2, "b": 0.3}})
    results += make_results(make_run("t", "b", window=9, status="failed", error=name))
    page = PageParser(render_text(results.report("html", title=name), "html"))
    assert "marquee" not in page.tags
    assert page.tags.count("script") == 3
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert {name, "Ranks [window=500]", "Runs left out [window=9]"} <= set(page.texts)
    charts = json.loads(next(text for text in page.texts if text.startswith('[{"')))
    assert len(charts) == page.tags.count("figure") > 5


def test_the_html_report_states_a_stream_note_once():
    note = "Column 'x' (a+b) nearly determines the class. " + "It may leak the label. " * 8 + "Drop it."
    results = make_results(*(make_run(stream, learner, notes=[note]) for stream in "st" for learner in "ab"))
    page = render_text(results.report("html"), "html")
    assert page.count("nearly determines") == " ".join(results.notes).count("nearly determines") > 0
    assert "Learners are in order of mean rank." in page
    assert "nearly determines" in render_text(results.report("score_heatmap"), "json")


def test_scores_that_are_compared_within_a_row_have_equal_precision():
    table = make_kappa_results({"s": {"a": 0.002, "b": 0.00278}, "t": {"a": 0.5, "b": 0.001}}).report(
        "score_table"
    )
    assert "| s | 0.002 | **0.003** |" in render_text(table, "md")
