"""Tests of selecting streams and learners, and of their validation before the run."""

import html
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from platform_core import Stream
from platform_core.runner.experiment import Experiment
from skewstream.studio import Studio
from skewstream.studio.standalone import persist_form
from skewstream.studio.stream_sample import StreamSample
from support.toy_learners import Threshold
from support.widgets import (
    click_button,
    get_validation_messages,
    select_option,
    send_row_action,
    submit_entry,
    upload_file,
)


def test_an_empty_call_is_ready_to_run():
    studio = Studio()
    studio.wait()
    assert "1 stream × 4 learners × 1 seed = 4 runs" in studio.header.plan.value
    assert studio.streams_tab.preview.shares.rows


def test_browsing_adds_nothing_until_asked(make_studio):
    studio = make_studio()
    tab = studio.learners_tab
    send_row_action(tab.catalog, "select", "always")
    tab.form.fields["answer"].control.value = "1"
    assert studio.experiment.learners == ["threshold"]
    click_button(tab, "Add to experiment")
    assert studio.experiment.learners == ["threshold", "always(answer=1)"]


def test_a_learner_can_be_copied_changed_swept_and_removed(make_studio):
    studio = make_studio()
    tab = studio.learners_tab
    send_row_action(tab.selection_list, "copy", "threshold")
    studio.wait()
    assert "Duplicate of a learner above" in tab.selection_list.rows[1]["text"]
    tab.form.fields["inverted"].control.value = True
    tab.sweep_parameter("cut", "0.1, 0.2")
    send_row_action(tab.selection_list, "remove", "threshold")
    assert studio.experiment.learners == [f"threshold(inverted=True, cut={cut})" for cut in (0.1, 0.2)]


def test_sweep_starts_on_numeric_parameter_and_rejects_invalid_values(make_studio):
    studio = make_studio(learners={"mine": "oob"})
    tab = studio.learners_tab
    assert tab.sweep.path.value == "n_members"
    submit_entry(tab.sweep.entry, "5, 0")
    assert "n_members=0 is invalid" in tab.sweep_banner.value
    assert studio.experiment.learners == [{"mine": "oob"}]
    submit_entry(tab.sweep.entry, "5, 7, 5")
    assert not tab.sweep_banner.value
    assert studio.experiment.learners == [{f"mine (n_members={n})": f"oob(n_members={n})"} for n in (5, 7)]


def test_different_items_with_one_name_are_errors_before_run(make_studio):
    studio = make_studio([{"s": "rows.csv"}, {"s": "sea"}], [{"always": "threshold"}, "always"])
    for tab in (studio.streams_tab, studio.learners_tab):
        assert [row["tone"] for row in tab.selection_list.rows] == ["plain", "error"]
        assert "Change Name in results" in tab.selection_list.rows[1]["text"]
    assert "before the run" in studio.header.plan.value


def test_file_summary_follows_file_and_target(make_studio):
    studio = make_studio()
    tab = studio.streams_tab
    Path("rows.csv").write_text("a,kind,label\n" + "1,x,no\n2,y,no\n3,z,yes\n" * 50)
    studio.tabs.selected_index = 1
    studio.tabs.selected_index = 0
    studio.wait()
    assert tab.selection_list.rows[0]["text"].startswith("150 rows")
    select_option(tab.form.fields["target"], "kind")
    studio.wait()
    assert tab.selection_list.rows[0]["text"].endswith("3 classes · target: kind")


def test_file_notes_name_fields_instead_of_arguments(make_studio):
    Path("leak.csv").write_text(Path("rows.csv").read_text().replace("a,b,", "price (usd),b,", 1))
    notes = html.unescape(make_studio("leak.csv").streams_tab.preview.notes.value)
    assert "set the stream's field drop to 'price (usd)'.</div>" in notes


def test_saved_form_is_restored_even_if_invalid(make_studio):
    path = Path("runs/form.json")
    first = make_studio()
    persist_form(first, path, "first experiment")
    first.learners_tab.load([{"mine": "always(answer=7)"}])
    first.streams_tab.load([])
    first.settings.evaluation_form.fields["window"].control.value = "1D"
    first.settings.evaluation_form.fields["protocol"].control.menu.value = "holdout"
    first.settings.execution_form.fields["store"].control.value = "elsewhere"

    for initial_toml in ("first experiment", None):
        second = make_studio()
        persist_form(second, path, initial_toml)
        assert second.streams_tab.choices == []
        assert [choice.item for choice in second.learners_tab.choices] == [{"mine": "always(answer=7)"}]
        assert second.settings.experiment_arguments == {"window": "1D", "protocol": "holdout"}
        assert second.settings.study_arguments["store"] == "elsewhere"
    click_button(second, "Reset form")
    assert second.experiment.learners == ["threshold"]


@pytest.mark.parametrize("is_damaged", [False, True])
def test_saved_form_is_ignored_if_damaged_or_of_another_experiment(make_studio, is_damaged):
    path = Path("form.json")
    first = make_studio()
    persist_form(first, path, None)
    first.learners_tab.load(["always"])
    if is_damaged:
        path.write_text(path.read_text()[:-20])
    second = make_studio()
    persist_form(second, path, None if is_damaged else "another experiment")
    assert second.experiment.learners == ["threshold"]
    assert ("cannot be read" in second.banner.value) == is_damaged


def test_a_preset_adds_the_learners_that_declare_it_once(make_studio):
    studio = make_studio()
    studio.learners_tab.presets.label = "toys (2)"
    for _ in range(2):
        click_button(studio.learners_tab, "Add")
    assert studio.experiment.learners == ["threshold", "always"]


def test_unsupported_stream_gives_warning_before_run(make_studio):
    studio = make_studio(learners=["always", "threshold"])
    select_option(studio.streams_tab.form.fields["target"], "kind")
    studio.wait()
    messages = get_validation_messages(studio.learners_tab)
    assert messages["always"] == (
        "warning",
        "Will be skipped: always takes two classes only; this stream has 3.",
    )
    assert messages["threshold"][0] == "plain"


def test_error_is_attributed_to_its_item_and_blocks_run(make_studio):
    studio = make_studio(["rows.csv", "absent.csv"], ["always(answer=7)", "alwayz"])
    messages = get_validation_messages(studio.streams_tab) | get_validation_messages(studio.learners_tab)
    assert messages["rows.csv"] == (
        "plain",
        "20,000 rows · 3 features · 2 classes · target: label · positive: yes",
    )
    assert "no such file" in messages["absent.csv"][1]
    assert "less than or equal to 1" in messages["always(answer=7)"][1]
    assert "Did you mean always" in messages["alwayz"][1]
    studio.run()
    assert not studio.wait().runs
    assert "less than or equal to 1" in studio.banner.value
    studio.learners_tab.form.fields["answer"].control.value = "1"
    assert not studio.banner.value


def test_an_upload_offers_its_columns_and_classes(make_studio, registry):
    studio = make_studio()
    tab = studio.streams_tab
    upload_file(tab.upload, "mine.csv", Path("rows.csv").read_bytes(), chunk_size=50_000)
    studio.wait()
    select_option(tab.form.fields["positive"], "no")
    tab.form.fields["drop"].control.value = ["b"]
    schema = registry.build_component(Stream, studio.experiment.streams[-1]).schema
    assert (schema.positive, [feature.name for feature in schema.features]) == ("no", ["a", "kind"])
    assert Path("uploads/mine.csv").read_bytes() == Path("rows.csv").read_bytes()


def test_upload_overwrites_no_file_and_stays_in_upload_directory(make_studio):
    tab = make_studio().streams_tab
    for content in (b"x,y\n1,a\n2,b\n", b"x,y\n3,a\n4,b\n", b"x,y\n1,a\n2,b\n"):
        upload_file(tab.upload, "../t.csv", content)
    first_values = {path.as_posix(): path.read_bytes()[4:5] for path in Path().rglob("t.csv")}
    assert first_values == {"uploads/t.csv": b"1", "uploads/2/t.csv": b"3"}


def test_a_scenario_is_built_from_segments_and_previewed(make_studio):
    studio = make_studio()
    tab = studio.streams_tab
    click_button(tab, "Build a scenario")
    segments = tab.form.fields["streams"].control
    segments.append_item()
    segments.entries[2].form.fields["length"].control.value = "20000"
    segments.entries[2].form.fields["ratios"].control.value = "0.3, 0.7"
    segments.remove_item(0)
    studio.wait()
    assert list(tab.preview.shares.spec["datasets"].values()) == [[{"instance": 50_000}]]
    shares = pd.DataFrame(tab.preview.shares.rows).query("label == '1'").set_index("instance").share
    assert shares.loc[:40_000].mean() == pytest.approx(0.02, abs=0.005)
    assert shares.loc[60_000:].mean() == pytest.approx(0.7, abs=0.02)


def test_a_large_suite_starts_at_one_family(make_studio):
    studio = make_studio()
    tab = studio.streams_tab
    send_row_action(tab.catalog, "add", "survey")
    studio.wait()
    select_option(tab.form.fields["select"], "bin_flipping")
    studio.wait()
    assert studio.experiment.streams[-1] == 'survey(select="bin_flipping")'
    assert "21 streams" in studio.header.plan.value


def test_scatter_labels_nominal_feature_with_its_categories(make_studio):
    preview = make_studio().streams_tab.preview
    preview._x_dropdown.label = "kind"
    preview._y_dropdown.label = "b"
    assert {(row["x"], row["y"]) for row in preview.scatter.rows} == {("x", 0), ("y", 1), ("z", 2)}
    encoding = preview.scatter.spec["encoding"]
    assert (encoding["x"]["type"], encoding["y"]["type"]) == ("nominal", "quantitative")


def test_the_scatter_shows_real_rows_and_rare_classes_share_a_colour(registry):
    labels = np.repeat(np.arange(14), np.arange(1, 15) * 200)
    frame = pd.DataFrame({"u": labels + 0.5, "v": np.arange(len(labels)), "y": [f"c{i}" for i in labels]})
    sample = StreamSample.from_stream(registry.build_component(Stream, frame, keep="v"))
    assert sample.classes == [*(f"c{i}" for i in range(5, 14)), "5 others"]
    points = sample.sample_points(0, 1, (1000, 9000))
    assert len(points) > 100
    for point in points:
        label = labels[int(point["y"])]
        assert 1000 <= point["y"] < 9000
        assert (point["x"], point["label"]) == (label + 0.5, f"c{label}" if label >= 5 else "5 others")


def test_toml_round_trip(make_studio):
    experiment = Experiment(
        streams=[{"mine": 'file(path="rows.csv", drop=["b"])'}, "rows.csv"],
        learners=["gated(base=always(answer=1))", {"plain": "threshold"}],
        seeds=[4, 2],
        metrics=["kappa", "f_measure(beta=2.0)"],
        window=250,
        cumulative=True,
        scoring="survey",
        time_limit=60,
    )
    studio = make_studio()
    upload_file(studio.code_tab.upload, "e.toml", experiment.to_toml().encode())
    assert studio.experiment == experiment
    assert studio.code_tab.toml.text == experiment.to_toml()
    assert studio.settings.evaluation_form.fields["window"].control.value == "250"
    upload_file(studio.code_tab.upload, "e.toml", b"streams = [")
    assert "not valid TOML" in studio.code_tab.banner.value
    assert studio.experiment == experiment


def test_objects_are_passed_unchanged_and_code_tab_reports_missing_spec(make_studio):
    frame = pd.DataFrame({"a": [0.0, 1.0] * 50, "y": ["n", "p"] * 50})
    studio = make_studio(frame, [Threshold(cut=0.2)])
    assert studio.experiment.streams[0] is frame
    assert "has no spec" in studio.code_tab.banner.value
    assert studio.learners_tab.form.fields["cut"].control.value == "0.2"


def test_refresh_lists_a_class_registered_since(make_studio, registry):
    studio = make_studio()
    registry.register(type("Newcomer", (Threshold,), {"presets": ()}))
    click_button(studio, "Refresh plugins")
    assert "newcomer" in [row["title"] for row in studio.learners_tab.catalog.rows]
