"""Tests of the tables that the command line prints."""

from skewstream.cli.scores import print_scores
from skewstream.reporters.export.terminal import print_report
from support.reports import make_kappa_results, make_results, make_run


def test_control_characters_in_class_label_are_escaped(capsys):
    print_report(make_results(make_run("s", "a", classes=["\x1b[2J", "yes"])).report("imbalance_ratio"))
    stdout = capsys.readouterr().out
    assert "\x1b" not in stdout
    assert r"\x1b[2J" in stdout


def test_skipping_the_hard_streams_does_not_raise_a_mean(capsys):
    easy = {f"easy{n}": {"partial": 0.8, "complete": 0.9} for n in range(12)}
    print_scores(make_kappa_results(easy | {f"hard{n}": {"complete": 0.1} for n in range(12)}))
    title, _, *rows = capsys.readouterr().out.strip().split("\n\n")[0].splitlines()
    assert title == "Mean over 12 streams of 24, which each learner finished"
    assert [row.split()[:2] for row in rows] == [["partial", "0.800"], ["complete", "0.900"]]


def test_the_command_line_prints_the_median_over_seeds_as_reports_do(capsys):
    results = make_results(*(make_run("s", "a", seed, kappa=k) for seed, k in enumerate([0.1, 0.8, 0.9])))
    print_scores(results)
    output = capsys.readouterr().out
    assert "0.800" in output
    summary = results.report("summary")
    assert summary["kappa"].tolist() == [0.8]
    [aggregation_note] = summary.attrs["notes"]
    assert aggregation_note in output
