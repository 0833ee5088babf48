"""Tests of the background run, its live display and the Results tab."""

from dataclasses import replace
from io import BytesIO
from pathlib import Path

import pandas as pd
import pytest
from ipywidgets import HTML

import skewstream as ss
from platform_core.runner.experiment import Experiment
from platform_core.runner.study import Study
from skewstream.studio.widgets import BrowserBridge
from support.commands import wait_until
from support.toy_learners import Threshold
from support.widgets import click_button, iter_descendants, select_option, send_row_action, submit_entry

PERFECT = "threshold(cut=0.745)"


def test_a_run_is_followed_cancelled_and_resumed(make_studio, tmp_path):
    gated = f'gated(gate="{tmp_path.as_posix()}/gate")'
    studio = make_studio(learners=[{"quick": PERFECT}, {"slow": gated}], store=None)
    curves = studio.run_tab.curves

    def get_last_instance():
        return max((row["instance"] for row in curves.rows or () if row["learner"] == "slow"), default=0)

    studio.run()
    wait_until(lambda: get_last_instance() == 8000 and "left" in studio.header.status.value)
    assert "1 of 2 runs finished" in studio.header.status.value
    assert studio.results.learners == ["quick"]
    (tmp_path / "gate-1").touch()
    wait_until(lambda: get_last_instance() == 16_000)
    studio.cancel()
    assert [run.status for run in studio.wait().runs] == ["ok", "cancelled"]
    assert "Cancelled" in studio.header.status.value

    (tmp_path / "gate-2").touch()
    studio.run()
    assert [run.status for run in studio.wait().runs] == ["ok", "ok"]
    assert "2 of 2 runs finished (1 from the store)" in studio.header.status.value
    assert get_last_instance() == 20_000
    assert not Path("runs").exists()


def test_the_leaderboard_ranks_and_a_failure_shows_its_error(make_studio):
    studio = make_studio(learners=["broken", "always", "threshold", PERFECT], seeds=2)
    studio.run()
    studio.wait()
    studio.run_tab.metric.value = "accuracy"
    leaderboard = studio.run_tab.leaderboard.value
    # Both "always no" and the cut at 0.5 are wrong on about a quarter of the rows.
    positions = [leaderboard.index(text) for text in ("1.000", "0.760", "0.750", "failed")]
    assert positions == sorted(positions)
    assert "RuntimeError: &lt;b&gt;it broke" in studio.run_tab.failures.value
    assert "Traceback" in studio.run_tab.failures.value
    assert "2 failed" in studio.header.status.value


def test_the_exports_reproduce_the_run(make_studio, registry, capsys):
    studio = make_studio("sea(length=3000)", "oob")
    studio.streams_tab.form.fields["ratios"].control.value = "0.8, 0.2"
    fields = studio.settings.evaluation_form.fields
    fields["seeds"].control.value = "2"
    fields["window"].control.value = "300"
    fields["metrics"].control.value = ["g_mean"]
    studio.run()
    keys = [run.key for run in studio.wait().runs]
    assert len(keys) == 2

    namespace = {}
    exec(studio.code_tab.python.text, namespace)
    assert "store='runs'" in studio.code_tab.python.text
    assert "g_mean" in capsys.readouterr().out
    assert [(run.key, run.scores) for run in namespace["results"].runs] == [
        (r.key, r.scores) for r in studio.results.runs
    ]
    assert [job.key for job in Experiment.from_toml(studio.code_tab.toml.text).plan_jobs(registry)] == keys
    fields["window"].control.value = "301"
    assert "changed since the last run" in studio.code_tab.banner.value


@pytest.fixture
def downloads(monkeypatch):
    files = {}
    monkeypatch.setattr(
        BrowserBridge, "send", lambda _, message, buffers: files.update({message["name"]: buffers[0]})
    )
    return files


def test_an_earlier_store_is_opened_filtered_and_downloaded(make_studio, registry, downloads):
    studio = make_studio()
    Study(Experiment(streams="rows.csv", learners=["always", PERFECT]), registry, "old", 1).run()
    tab = studio.results_tab
    submit_entry(tab.store_entry, "nowhere")
    assert "There is no store" in tab.store_banner.value
    submit_entry(tab.store_entry, "old")
    assert not tab.store_banner.value
    assert studio.wait().learners == ss.load("old").learners
    click_button(tab, "SVG")
    studio.wait()
    assert PERFECT.encode() in downloads["metric_over_time.svg"]

    tab.select_reporter("summary")
    tab.filters.learners.value = [PERFECT]
    tab.panel.form.fields["metrics"].control.value = ["kappa"]
    studio.wait()
    click_button(tab, "CSV")
    studio.wait()
    Path("got.csv").write_bytes(downloads["summary.csv"])
    assert pd.read_csv("got.csv")[["learner", "kappa"]].to_numpy().tolist() == [[PERFECT, 1.0]]


def test_store_lists_experiments_and_restores_one(make_studio, registry):
    experiments = [
        Experiment(streams="rows.csv", learners=[{"mine": PERFECT}, "always"], window=window, seeds=seeds)
        for window, seeds in ((250, 2), (1000, 1))
    ]
    for experiment in experiments:
        Study(experiment, registry, "old", 1).run()
    studio = make_studio()
    tab = studio.results_tab
    tab.select_reporter("mean_rank")
    submit_entry(tab.store_entry, "old")
    assert [run.window for run in studio.results.runs] == [1000, 1000]
    tab.experiments.index = 1
    click_button(tab, "Load into the form")
    assert studio.experiment == experiments[0]
    assert studio.settings.study_arguments["store"] == "old"

    tab.experiments.label = "(all runs)"
    studio.wait()
    assert "Choose with window, under Filters" in tab.panel.table.value
    tab.select_reporter("metric_over_time")
    studio.wait()
    assert "results.filter" not in str(tab.panel.chart.spec)
    tab.filters.settings["window"].value = 1000
    assert {run.window for run in tab.filters.filter_results().results.runs} == {1000}

    tab.filters.learners.value = ["always"]
    studio.run()
    studio.wait()
    assert tab.filters.filter_results().results.learners == ["mine", "always"]


def test_stored_experiment_keeps_its_names_after_a_later_rename(make_studio, registry):
    for stream, learner, seeds in (("first", "untuned", 2), ("second", "tuned", 1)):
        experiment = Experiment(
            streams={stream: "sine(length=500)"}, learners={learner: PERFECT}, seeds=seeds
        )
        Study(experiment, registry, "old", 1).run()
    studio = make_studio()
    tab = studio.results_tab
    submit_entry(tab.store_entry, "old")
    assert tab.experiments.label.endswith("1 run · tuned on second")
    tab.experiments.index = 1
    assert tab.experiments.label.endswith("2 runs · untuned on first")
    assert (tab.filters.learners.options, tab.filters.streams.options) == (["untuned"], ["first"])
    assert not tab.banner.value


def test_filters_and_tuning_notes_show_distinct_current_names(make_studio, registry):
    paths = [f"campaign_contacts_export_2024_quarter_{quarter}.csv" for quarter in (1, 2)]
    for row_count, path in enumerate(paths, 500):
        Path(path).write_text("".join(Path("rows.csv").read_text().splitlines(True)[:row_count]))
    studio = make_studio(paths)
    studio.run()
    results = studio.wait()
    tuning = [{"metric": "kappa", "trial_count": 4, "row_counts": {results.streams[0]: 100}}]
    studio.results_tab.show_results(results.with_runs(replace(run, tuning=tuning) for run in results.runs))
    filters = studio.results_tab.filters
    assert [label[-5:] for label in filters.streams.labels] == ["1.csv", "2.csv"]
    assert max(map(len, filters.streams.labels)) <= 28
    filters.rename_target.label = filters.streams.labels[0]
    submit_entry(filters.rename_entry, "Bank")
    assert filters.streams.labels[0] == "Bank"
    assert (
        "threshold: Tuned for kappa in 4 trials on 100 rows of Bank."
        in filters.filter_results().results.notes
    )


def test_renaming_and_paper_options_reach_downloads(make_studio, downloads):
    studio = make_studio(learners=["always", PERFECT])
    studio.run()
    studio.wait()
    tab = studio.results_tab
    tab.filters.rename_target.label = PERFECT
    submit_entry(tab.filters.rename_entry, "always")
    assert tab.filters.rename_banner.value
    submit_entry(tab.filters.rename_entry, "Ours")
    tab.select_reporter("score_table")
    studio.wait()
    fields = tab.panel.export_form.fields
    select_option(fields["style"], "paper")
    fields["digits"].control.value = "1"
    fields["width_mm"].control.value = "120"
    click_button(tab, "LaTeX")
    studio.wait()
    expected_table = studio.results.rename(learners={PERFECT: "Ours"}).report("score_table")
    assert downloads["score_table.tex"] == ss.to_bytes(expected_table, "tex", style="paper", digits=1)


def test_predictions_name_their_control_and_model_reproduces_run(make_studio, downloads):
    studio = make_studio("sine(length=1500)", ["always", "naive_bayes"])
    tab = studio.results_tab
    for keeps_predictions in (False, True):
        studio.settings.evaluation_form.fields["keep_predictions"].control.value = keeps_predictions
        studio.run()
        studio.wait()
        tab.select_reporter("predictions")
        studio.wait()
        assert ("Select keep_predictions in the Run tab" in tab.panel.banner.value) != keeps_predictions
    for reporter, label in (("predictions", "Parquet"), ("model", "Trained model")):
        tab.select_reporter(reporter)
        studio.wait()
        select_option(tab.panel.form.fields["learner"], "naive_bayes")
        click_button(tab, label)
        studio.wait()
    predictions = pd.read_parquet(BytesIO(downloads["predictions.parquet"]))
    expected_predictions = studio.results.filter(learners="naive_bayes").load_predictions()
    assert predictions.proba_1.tolist() == expected_predictions.proba_1.tolist()
    Path("got.model").write_bytes(downloads["skewstream.model"])
    rows = ss.stream("sine(length=50, seed=5)").to_frame()
    expected_model = ss.train_model("naive_bayes", "sine(length=1500)")
    assert ss.load_model("got.model").predict_proba_many(rows).equals(expected_model.predict_proba_many(rows))


def test_model_is_not_trained_on_changed_data(make_studio, downloads):
    studio = make_studio()
    studio.run()
    studio.wait()
    tab = studio.results_tab
    tab.open_store("runs")
    tab.select_reporter("model")
    studio.wait()
    Path("rows.csv").write_text(Path("rows.csv").read_text().replace("0.5,", "0.6,"))
    click_button(tab, "Trained model")
    studio.wait()
    assert "does not have the rows of this run" in tab.panel.download_banner.value
    assert not downloads


def test_tuned_learners_are_scored_after_their_tuning_rows(make_studio):
    studio = make_studio("sine(length=5000)")
    panel = studio.tuning
    panel.form.fields["trial_count"].control.value = "3"
    click_button(panel, "Tune")
    studio.wait()
    expected = ss.tune_learners("sine(length=5000)", Threshold, trial_count=3, row_count=1000, workers=1)
    assert [row["score"] for row in panel.chart.rows] == expected.trials.score.tolist()
    click_button(panel, "Use the tuned learners")
    assert studio.experiment.warmup == 1000
    studio.learners_tab.form.fields["comment"].control.value = "edited"
    studio.run()
    assert [(run.learner, run.status) for run in studio.wait().runs] == [("threshold (tuned)", "ok")]
    studio.settings.evaluation_form.fields["warmup"].control.value = "0"
    studio.run()
    studio.wait()
    assert "Set warmup to 1000 in the Run tab" in studio.banner.value


def test_among_survey_merges_results_or_shows_reason(make_studio):
    studio = make_studio("survey/bin_static/sea-p10", "naive_bayes")
    studio.run()
    studio.wait()
    tab = studio.results_tab
    tab.select_reporter("mean_rank")
    for is_on in (True, False, True):
        tab.filters.among_survey.value = is_on
        studio.wait()
        assert ("rose" in tab.panel.table.value) == is_on
    tab.show_results(ss.run("rows.csv", "naive_bayes", workers=1))
    assert "No results are shipped" in tab.banner.value
    assert tab.filters.filter_results().results.learners == ["naive_bayes"]


def test_every_reporter_is_offered_and_many_streams_open_on_their_ranks(make_studio, registry):
    studio = make_studio([f"sine(length=1000, seed={seed})" for seed in range(5)], ["always", "threshold"])
    studio.run()
    studio.wait()
    tab = studio.results_tab
    registered_names = {entry.component.name for entry in registry.iter_entries("reporter")}
    assert {row["key"] for row in tab.reporters.rows} == registered_names | {"predictions", "model"}
    assert tab.reporters.rows[0]["group"] == "Overview"
    assert tab.reporters.selected == "rank_chart"
    assert "threshold" in str(tab.panel.chart.spec)


def test_html_in_names_is_escaped(make_studio):
    html_payload = "<img src=x onerror=alert(1)>"
    pd.DataFrame(
        {html_payload: [0.0, 1.0] * 300, "y": [f"{html_payload}a", f"{html_payload}b"] * 300}
    ).to_csv("evil.csv", index=False)
    studio = make_studio(
        {html_payload: "evil.csv"}, {html_payload: "threshold", f"{html_payload}2": "broken"}
    )
    select_option(studio.streams_tab.form.fields["positive"], f"{html_payload}a")
    send_row_action(studio.learners_tab.catalog, "select", "broken")
    studio.run()
    studio.wait()
    studio.results_tab.select_reporter("summary")
    studio.wait()
    html_values = [widget.value for widget in iter_descendants(studio) if isinstance(widget, HTML)]
    assert not [html for html in html_values if "<img" in html]
    assert sum("&lt;img" in html for html in html_values) >= 5  # introduction, board, failure, banner, table
