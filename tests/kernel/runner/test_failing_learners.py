"""A faulty learner fails its own run and no other."""

import pytest

import skewstream as ss
from support.commands import has_exited
from support.lab import Coin, Faulty, Guess, list_start_pids

EXPECTED_ERRORS = {
    "raise": "ValueError: bad luck",
    "shape": "must return 2 probabilities per row",
    "negative": "negative probability",
    "exit": "exited with code 3",
    "sys_exit": "SystemExit",
    "segfault": "killed by SIGSEGV. The usual cause is an index out of bounds",
    "allocate": "MemoryError",
    "fork_and_exit": "exited with code 4",
}


def run_before_valid_learner(learners, **options):
    """Return the runs of `learners`, after asserting that a valid learner run after them is unaffected."""
    *runs, valid_run = ss.run(Coin(), [*learners, Guess()], metrics="accuracy", **options).runs
    assert valid_run.scores == ss.run(Coin(), Guess(), metrics="accuracy").runs[0].scores != {}
    return runs


def test_each_fault_is_recorded_with_its_cause(tmp_path, caplog):
    runs = run_before_valid_learner(
        [Faulty(fault=fault) for fault in EXPECTED_ERRORS], store=tmp_path, workers=1
    )
    for run, cause in zip(runs, EXPECTED_ERRORS.values(), strict=True):
        assert run.status == "failed"
        assert cause in run.error
        assert f"1 run failed ({run.learner} on coin): {run.error}" in caplog.messages
    assert "test_then_train" in runs[0].traceback
    assert {run.error for run in ss.load(tmp_path).runs} == {run.error for run in runs} | {None}


def test_time_limit_ends_a_hang_and_excludes_compilation(tmp_path):
    hangs = [Faulty(fault=fault, marks=str(tmp_path)) for fault in ("hang", "hang_in_start")]
    runs = run_before_valid_learner([*hangs, Faulty(fault="slow_to_compile")], time_limit=3, workers=3)
    assert [run.status for run in runs] == ["timeout", "timeout", "ok"]
    assert runs[0].error == "The run exceeded the time limit of 3 s."
    assert list(map(has_exited, list_start_pids(tmp_path))) == [True, True]


def test_learner_output_does_not_corrupt_the_channel():
    assert run_before_valid_learner([Faulty(fault="chatter")])[0].status == "ok"


def test_unpicklable_learner_reports_the_cause():
    rows = (row for row in ())

    class UnpicklableGuess(Guess):
        source = rows

    [run] = run_before_valid_learner([UnpicklableGuess])
    assert "cannot be sent to a worker process" in run.error


@pytest.mark.parametrize(
    ("label", "cause"), [(7, "not the index of one of its classes"), ("x", "ValueError")]
)
def test_a_faulty_stream_fails_its_own_runs(label, cause):
    class InvalidCoin(Coin):
        def blocks(self, size):
            yield [[0.0, 0.0]], [label]

    invalid_run, valid_run = ss.run([InvalidCoin(), Coin()], Guess(), metrics="accuracy").runs
    assert (invalid_run.status, valid_run.status) == ("failed", "ok")
    assert cause in invalid_run.error
