"""Reports of scores against a swept setting."""

import pytest

from platform_core import SpecError, Unsupported
from platform_core.specs import Spec
from support.in_process import run_in_process
from support.reports import Centroids, get_chart_rows, get_notes, make_kappa_results, make_results, make_run


def make_component_record(name, **parameters):
    return {"name": name, "parameters": parameters}


def test_table_by_imbalance_ratio_averages_the_streams_of_each_ratio():
    kappas = {"p": {"a": 0.9, "b": 0.7}, "q": {"a": 0.7, "b": 0.5}, "r": {"a": 0.2, "b": 0.3}}
    ratios = {"p": 5.0, "q": 5.0, "r": 100.0}
    results = make_kappa_results(
        kappas, {stream: {"imbalance_ratio": ratio} for stream, ratio in ratios.items()}
    )
    table = results.report("sweep_table").set_index("learner")
    assert table.columns.tolist() == ["5", "100", "mean", "mean_rank"]
    assert table.loc["a"].tolist() == pytest.approx([0.8, 0.2, 0.6, 4 / 3])
    ellipses = get_chart_rows(results.report("ellipse_plot")).set_index(["series", "label"])
    assert ellipses.loc[("a", "5"), "outline"].startswith("M-1.000,0A1.000,1.000")
    assert ellipses.loc[("a", "100"), "outline"].startswith("M-0.150,0A0.150,0.150")


def test_the_ratio_of_an_untagged_stream_is_measured():
    results = make_results(make_run("s", "a", minority=100), make_run("t", "a", minority=50))
    assert get_chart_rows(results.report("metric_sweep"))["setting"].tolist() == [4, 9]
    assert results.report("imbalance_ratio")[["imbalance_ratio", "window_max"]].to_numpy().tolist() == [
        [4, 4],
        [9, 9],
    ]


def test_a_flipping_ratio_is_not_reported_as_balanced():
    streams = {
        "flipping": "imbalance(stream=sea(length=4000), ratios=[[19, 1], [1, 19]])",
        "drifting": "concepts(streams=[sine, sine], lengths=2000)",
    }
    results = run_in_process(streams, [Centroids], metrics=["kappa"])
    table = results.report("sweep_table", by="imbalance_ratio")
    assert "changes along them: flipping." in get_notes(table)
    assert "measured over the whole stream for drifting." in get_notes(table)
    with pytest.raises(Unsupported, match="ratio changes"):
        results.report("sweep_table", by="imbalance_ratio", streams="flipping")


@pytest.mark.parametrize("by", [None, "depth", "base.depth", "learner.base.depth"])
def test_learners_that_differ_only_in_the_swept_parameter_make_one_line(by):
    runs = [
        make_run(
            "s", "plain", parameters={"learner": make_component_record("plain")}, specs={"learner": "plain"}
        )
    ]
    for depth, spec in {2: "oob(base=tree(depth=2))", 8: "oob(base=tree)"}.items():
        parameters = {
            "learner": make_component_record("oob", size=10, base=make_component_record("tree", depth=depth))
        }
        runs.append(make_run("s", spec, kappa=depth / 10, parameters=parameters, specs={"learner": spec}))
    chart = make_results(*runs).report("metric_sweep", by=by)
    points = get_chart_rows(chart)[["learner", "setting", "value"]].to_numpy().tolist()
    assert points == [["oob(base=tree)", 2, 0.2], ["oob(base=tree)", 8, 0.8]]
    assert "having no" in get_notes(chart)


def test_a_name_that_two_components_vary_must_be_qualified():
    runs = [
        make_run(
            f"s{i}",
            f"a{j}",
            kappa=i / 10,
            parameters={
                "stream": make_component_record("s", k=i),
                "learner": make_component_record("a", k=j),
            },
        )
        for i in (1, 2)
        for j in (3, 4)
    ]
    with pytest.raises(SpecError, match=r"stream\.k or learner\.k"):
        make_results(*runs).report("sweep_table", by="k")
    assert make_results(*runs).report("sweep_table", by="stream.k")["2"].tolist() == [0.2, 0.2]


def test_a_protocol_sweep_keeps_its_other_parameters_fixed():
    def make_protocol_run(kappa, **arguments):
        spec = str(Spec("p", arguments))
        parameters = {"protocol": make_component_record("p", **{"delay": 0} | arguments)}
        return make_run("s", "a", kappa=kappa, protocol=spec, specs={"protocol": spec}, parameters=parameters)

    results = make_results(
        make_protocol_run(0.3, budget=0.1),
        make_protocol_run(0.6, budget=0.5),
        make_protocol_run(0.0, budget=0.5, delay=9),
    )
    chart = results.report("metric_sweep", by="budget")
    assert get_chart_rows(chart)[["setting", "value"]].to_numpy().tolist() == [[0.1, 0.3], [0.5, 0.6]]
    assert "p(budget=0.5, delay=9)" in get_notes(chart)


def test_the_window_can_be_swept():
    results = make_results(*(make_run("s", "a", kappa=size / 1000, window=size) for size in (100, 500)))
    assert get_chart_rows(results.report("metric_sweep", by="window"))["value"].tolist() == [0.1, 0.5]
