"""Charts of batch learners: decision surfaces, hardness and ensemble size."""

import pandas as pd
import pytest

import skewstream as ss
from platform_core import SpecError, Unsupported
from platform_core.contracts.stream import convert_block_to_frame
from platform_core.registry import get_default_registry
from platform_core.results import Results
from platform_core.runner.execution import execute_job
from platform_core.runner.experiment import Experiment
from support.tables import make_mixed_table


def run_experiment(stream, learners, **settings):
    jobs = Experiment(streams=[stream], learners=learners, **settings).plan_jobs(get_default_registry())
    return Results([execute_job(job, lambda _: None) for job in jobs], get_default_registry())


@pytest.fixture(scope="module")
def checkerboard_results():
    learners = ["spe(n_members=4)", "pipeline(steps=[rus])"]
    return run_experiment("checkerboard(variance=0.02)", learners, protocol="holdout", metrics=["aucprc"])


def test_the_surface_is_high_on_minority_squares_beside_the_resampled_rows(checkerboard_results):
    rows, surface = checkerboard_results.report(
        "decision_surface", learners="pipeline(steps=[rus])", points=5000
    ).concat
    assert pd.DataFrame(rows.data.values)["label"].value_counts().to_dict() == {"0": 600, "1": 600}
    cells = pd.DataFrame(surface.data.values)

    def get_probability(x, y):
        return cells.query(f"x <= {x} < x2 and y <= {y} < y2")["p"].item()

    assert min(get_probability(0, 1), get_probability(3, 2)) > 0.7
    assert max(get_probability(0, 0), get_probability(3, 1)) < 0.3


def test_the_hardness_bins_hold_every_tested_row(checkerboard_results):
    points, counts, _ = checkerboard_results.report(
        "hardness_plot", learners="spe(n_members=4)", points=5000
    ).concat
    bins = pd.DataFrame(counts.data.values)
    assert bins.groupby("label")["rows"].sum().tolist() == [2000, 200]
    assert bins["total"].sum() == pytest.approx(pd.DataFrame(points.data.values)["hardness"].sum(), rel=0.01)


def test_the_member_curve_ends_at_the_score_of_the_run(checkerboard_results):
    chart = checkerboard_results.report("member_curve")
    curve = pd.DataFrame(chart.data.values)
    assert curve["members"].tolist() == [1, 2, 3, 4]
    assert curve["value"].iloc[-1] == pytest.approx(checkerboard_results.runs[0].scores["aucprc"], abs=1e-4)
    assert "pipeline(steps=[rus])" in " ".join(chart.title.subtitle)


def test_a_mixed_type_stream_is_plotted_and_invalid_options_are_rejected(tmp_path):
    table = make_mixed_table((90, 40, 20))
    convert_block_to_frame(table.schema, table.block).to_csv(tmp_path / "messy.csv", index=False)
    results = run_experiment(str(tmp_path / "messy.csv"), ["decision_tree"])
    for name in ("decision_surface", "hardness_plot"):
        assert b"<svg" in ss.to_bytes(results.report(name, features=["x0", "x3"]), "svg")
    with pytest.raises(SpecError, match="no numeric feature 'x9'"):
        results.report("hardness_plot", features=["x0", "x9"])
    with pytest.raises(Unsupported, match="holdout"):
        results.report("member_curve")
