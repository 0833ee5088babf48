"""`Results.to_bibtex`, the `references` report and their commands."""

import re
from dataclasses import replace

import pytest
from typer.testing import CliRunner

import skewstream as ss
from platform_core.registry import Registry
from platform_core.runner.experiment import Experiment
from platform_core.storage.run_record import Run
from skewstream.cli import app
from skewstream.learners.online_ensembles.bagging import OOB

ENTRY = r"""@article{doe2026damped,
  author = {D{\"o}e, Jane}, title = {100\% recall}, year = 2026, note = {jane@example.org}
}"""


class DampedOob(OOB):
    bibtex = f"\n    {ENTRY}\n    @misc{{ doe2025code, title = {{Code}}}}\n"


def list_keys(bibtex):
    return re.findall(r"^@\w+\{\s*(\w+),", bibtex, re.MULTILINE)


def plan_results(learners, streams=("sea(length=100)",), metrics=("kappa",), keep_jobs=False):
    """Return results with the parameters and tags of planned runs, without executing them."""
    registry = Registry().load_entry_points()
    jobs = Experiment(streams=list(streams), learners=learners, metrics=list(metrics)).plan_jobs(registry)
    runs = [
        Run(
            *(job.key, job.stream_label, job.learner_label, 1, "prequential", 500, "standard", "ok"),
            higher_is_better={metric.label: True for metric in job.metrics},
            parameters={
                role: getattr(job, role).to_resolved_dict() for role in ("stream", "learner", "protocol")
            },
            tags=job.stream.tags(),
        )
        for job in jobs
    ]
    return ss.Results(runs, registry, jobs if keep_jobs else ()).mark_resolved()


@pytest.fixture(scope="module")
def stored_results(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    metrics = ["kappa", "f_measure(beta=2)", "accuracy"]
    return store, ss.run(["sea(length=200)"], ["naive_bayes"], metrics=metrics, workers=1, store=store)


def test_learner_stream_protocol_and_metrics_are_cited(stored_results):
    bibtex = stored_results[1].to_bibtex()
    assert sorted(list_keys(bibtex)) == [
        *("cohen1960coefficient", "gama2013evaluating", "john1995estimating", "street2001streaming"),
        "vanrijsbergen1979information",
    ]
    assert bibtex.startswith("% No reference is declared for: metric accuracy.\n\n")


def test_loaded_results_give_the_same_file(stored_results):
    store, results = stored_results
    assert ss.load(store).to_bibtex() == results.to_bibtex()


def test_renamed_results_give_the_same_file(stored_results):
    store, results = stored_results
    renamed = ss.load(store).rename(learners={"naive_bayes": "rose"}, streams={results.streams[0]: "Ours"})
    assert renamed.to_bibtex() == results.to_bibtex()


def test_report_command_writes_the_file(stored_results, tmp_path):
    store, results = stored_results
    outcome = CliRunner().invoke(app, ["report", str(store), "--output", str(tmp_path / "refs.bib")])
    assert outcome.exit_code == 0, outcome.output
    assert (tmp_path / "refs.bib").read_text(encoding="utf-8") == results.to_bibtex()


def test_other_tables_cannot_be_saved_as_bibtex(stored_results, tmp_path):
    with pytest.raises(ss.SpecError, match=r"cannot be saved as \.bib"):
        ss.save(stored_results[1].report("summary"), tmp_path / "refs.bib")


def test_describe_command_shows_key_and_reference():
    output = CliRunner().invoke(app, ["describe", "kue"]).output
    assert "Reference [cano2020kappa]: Alberto Cano & Bartosz Krawczyk. Kappa Updated Ensemble" in output


@pytest.mark.parametrize("keep_jobs", [False, True])
def test_nested_components_are_cited_once(keep_jobs):
    results = plan_results(
        ["arf(detector=ddm)", "sliding_window(base=pipeline(steps=[adasyn, pca], base=svm))"],
        ["concepts(streams=[agrawal(length=100), agrawal(length=100, function=2)])"],
        keep_jobs=keep_jobs,
    )
    assert sorted(list_keys(results.to_bibtex())) == [
        *("agrawal1993database", "aguiar2024survey", "bifet2007adwin", "cohen1960coefficient"),
        *("cortes1995support", "domingos2000mining", "gama2004learning", "gama2013evaluating"),
        *("gomes2017adaptive", "he2008adasyn", "pearson1901lines"),
    ]


def test_survey_is_cited_only_for_its_benchmarks_and_shipped_runs():
    benchmark = ss.suite("survey", length=100)["bin_static/sea-p10"]
    assert "aguiar2024survey" in list_keys(plan_results(["oob"], [benchmark]).to_bibtex())
    assert "aguiar2024survey" not in list_keys(plan_results(["oob"]).to_bibtex())
    shipped_bibtex = ss.survey_results().to_bibtex()
    assert {"aguiar2024survey", "cano2022rose", "wang2020auc"} <= set(list_keys(shipped_bibtex))
    assert "No full reference" not in shipped_bibtex


def test_cumulative_metric_is_cited_after_loading():
    bibtex = plan_results(["oob"], metrics=["kappa(cumulative=True)"]).to_bibtex()
    assert bibtex == plan_results(["oob"], metrics=["kappa"]).to_bibtex()


def test_skipped_runs_are_not_cited():
    results = plan_results(["oob", "rose"])
    runs = [replace(run, status="skipped") if run.learner == "rose" else run for run in results.runs]
    assert "cano2022rose" in list_keys(results.to_bibtex())
    assert "cano2022rose" not in list_keys(results.with_runs(runs).to_bibtex())


def test_optuna_is_cited_for_tuned_learners():
    results = plan_results(["oob"])
    tuning = {"metric": "kappa", "trial_count": 5, "row_counts": {"sea": 100}}
    tuned_results = results.with_runs(replace(run, tuning=[tuning]) for run in results.runs)
    assert set(list_keys(tuned_results.to_bibtex())) - set(list_keys(results.to_bibtex())) == {
        "akiba2019optuna"
    }


def test_include_adds_components_and_keys():
    results = plan_results(["oob"])
    bibtex = results.to_bibtex(include=["friedman", "akiba2019optuna"])
    added_keys = set(list_keys(bibtex)) - set(list_keys(results.to_bibtex()))
    assert added_keys == {"demsar2006statistical", "akiba2019optuna"}
    with pytest.raises(ss.SpecError, match="friedman"):
        results.to_bibtex(include="freidman")


def test_gaps_are_reported_in_comments():
    lines = plan_results(["eamids", "sre"]).to_bibtex().splitlines()
    assert "% No full reference for the learner eamids: Guo & Wang (2015)." in lines
    assert "% Incomplete, because these could not be checked: author." in lines


def test_declared_entries_replace_inherited_references():
    bibtex = plan_results([OOB(base=DampedOob())], keep_jobs=True).to_bibtex()
    assert f"% Cited for: learner damped_oob.\n{ENTRY}\n" in bibtex
    assert ss.get_citation_key(DampedOob) == ss.get_citation_key(DampedOob()) == "doe2026damped,doe2025code"


def test_unregistered_class_is_reported_after_loading():
    results = plan_results([DampedOob()])
    assert "learner damped_oob: its class is not registered" in results.to_bibtex()
    assert "domingos2000mining" in list_keys(results.to_bibtex())
    results.registry.register(DampedOob)
    assert ENTRY in results.to_bibtex()


@pytest.mark.parametrize("text", ["Doe (2026)", "@article{doe, title = {Unclosed}", "@article{title = {A}}"])
def test_invalid_bibtex_is_an_error(text):
    with pytest.raises(ss.SpecError, match="invalid: bibtex must consist of entries"):
        ss.get_citation_key(type("Invalid", (OOB,), {"bibtex": text}))


def test_different_entries_with_one_key_are_an_error():
    class Conflicting(OOB):
        bibtex = "@misc{Cano2022Rose, title = {Another work}}"

    with pytest.raises(ss.SpecError, match="learner rose and the learner conflicting"):
        plan_results(["rose", Conflicting()], keep_jobs=True).to_bibtex()
