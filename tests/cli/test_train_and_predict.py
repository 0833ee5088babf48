"""The commands `skewstream train` and `skewstream predict`."""

import gzip
import io
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import skewstream as ss
from skewstream.cli import main
from support.commands import start_command, wait_for_command
from support.transactions import COLUMNS, add_label_times, make_transactions

LEARNER = "sliding_window(base=gaussian_nb,every='2D')"
TRANSACTIONS = make_transactions()
NEW_ROWS = TRANSACTIONS[400:]


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command in a directory that has `model` and the data files."""
    monkeypatch.chdir(tmp_path)
    handler = signal.getsignal(signal.SIGTERM)

    def run_command(line, standard_input=""):
        monkeypatch.setattr(sys, "argv", ["skewstream", *line.split()])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(standard_input.encode())))
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, *capsys.readouterr()

    TRANSACTIONS[:400].to_csv("old.csv", index=False)
    NEW_ROWS.to_csv("new.csv", index=False)
    NEW_ROWS.to_parquet("new.parquet")
    options = "--target fraud --time-column created_at --id-column transaction_id"
    assert run_command(f"train --learner {LEARNER} --stream old.csv --output model {options}")[0] == 0
    yield run_command
    signal.signal(signal.SIGTERM, handler)


def parse_output(text):
    return pd.read_csv(io.StringIO(text), dtype={"transaction_id": str})


INPUTS = {
    "csv": ("new.csv", ""),
    "parquet": ("new.parquet", ""),
    "piped_csv": ("", NEW_ROWS.to_csv(index=False)),
    "piped_json": ("-", NEW_ROWS.to_json(orient="records", lines=True, date_format="iso")),
}


@pytest.mark.parametrize("input_name", ["csv", "piped_csv"])
def test_predicted_rows_count_in_the_aggregates_of_later_ones(command, monkeypatch, input_name):
    monkeypatch.setattr("skewstream.serving.batch_scoring._BLOCK_ROWS", 30)
    learner = "rolling_aggregates(column=amount,base=naive_bayes)"
    options = "--target fraud --time-column created_at --id-column transaction_id"
    assert command(f"train --learner {learner} --stream old.csv --output rolling {options}")[0] == 0
    source, standard_input = INPUTS[input_name]
    output = parse_output(command(f"predict rolling {source}", standard_input)[1])
    model = ss.load_model("rolling")
    isolated_proba = pd.DataFrame(map(model.predict_proba_one, NEW_ROWS.to_dict("records")))
    assert not np.allclose(output.iloc[:, 2:], isolated_proba)
    assert_allclose(output.iloc[:, 2:], model.predict_proba_many(NEW_ROWS))
    assert_allclose(output.iloc[:, 2:], model.test_then_train_many(NEW_ROWS, [None] * len(NEW_ROWS)))


@pytest.mark.parametrize(("source", "standard_input"), INPUTS.values(), ids=INPUTS)
def test_output_equals_the_model_and_the_experiment(command, source, standard_input):
    status, stdout, stderr = command(f"predict model {source}", standard_input)
    assert (status, stderr) == (0, "")
    output = parse_output(stdout)
    assert list(output) == ["transaction_id", "prediction", "proba_0", "proba_1"]
    assert output["transaction_id"].tolist() == NEW_ROWS["transaction_id"].tolist()
    assert_allclose(output.iloc[:, 2:], ss.load_model("model").predict_proba_many(NEW_ROWS))
    assert output["prediction"].tolist() == (output["proba_1"] > 0.5).tolist()

    options = "--learn --checkpoint updated --checkpoint-every 70"
    output = parse_output(command(f"predict model {source} {options}", standard_input)[1])
    stream = ss.stream(TRANSACTIONS, **COLUMNS)
    assert_allclose(output.iloc[:, 2:], ss.test_then_train(LEARNER, stream).proba[400:])
    expected = ss.train_model(LEARNER, stream).predict_proba_many(NEW_ROWS)
    assert_allclose(ss.load_model("updated").predict_proba_many(NEW_ROWS), expected)


@pytest.mark.parametrize("source", ["invalid.csv", "-"])
@pytest.mark.parametrize("column", ["amount", "created_at", "fraud"])
def test_error_names_the_file_the_line_and_the_column(command, tmp_path, source, column):
    frame = NEW_ROWS.astype({column: object})
    frame.loc[450, column] = "4a"
    frame.to_csv("invalid.csv", index=False)
    line = f"predict model {source} --learn --checkpoint updated"
    status, _, stderr = command(line, (tmp_path / "invalid.csv").read_text())
    assert status == 2
    assert stderr.startswith(f"Error: {'standard input' if source == '-' else source}, line 52")
    assert f"'{column}'" in stderr
    assert "'4a'" in stderr


def test_truncated_archive_is_reported_by_name(command, tmp_path):
    (tmp_path / "new.csv.gz").write_bytes(gzip.compress((tmp_path / "new.csv").read_bytes())[:-100])
    status, _, stderr = command("predict model new.csv.gz")
    assert status == 2
    assert "new.csv.gz cannot be read" in stderr


def test_failure_keeps_an_existing_output_file(command, tmp_path):
    NEW_ROWS.drop(columns="merchant").to_csv("invalid.csv", index=False)
    (tmp_path / "scores.csv").write_text("earlier")
    status, _, stderr = command("predict model invalid.csv --output scores.csv")
    assert status == 2
    assert "invalid.csv: there is no column 'merchant'" in stderr
    assert (tmp_path / "scores.csv").read_text() == "earlier"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict model new.csv --output new.csv", "must be different files"),
        ("predict model new.csv --output model", "must be different files"),
        ("predict model new.csv --learn", "--checkpoint"),
        ("predict model absent.csv", "absent.csv"),
        ("train --learner naive_bayes --stream old.csv --output old.csv", "would overwrite"),
    ],
)
def test_invalid_request_is_rejected(command, line, message):
    status, _, stderr = command(line)
    assert status == 2
    assert message in stderr


def test_learning_from_label_times_needs_confirmation(command):
    frame = add_label_times(TRANSACTIONS)
    frame.to_csv("late.csv", index=False)
    options = "--target fraud --time-column created_at --label-time-column confirmed_at"
    command(f"train --learner {LEARNER} --stream late.csv --output late {options}")
    line = "predict late late.csv --learn --checkpoint late"
    assert "labels from the future" in command(line)[2]
    is_pending = frame["confirmed_at"] > frame["created_at"].max()  # these rows are only learnt
    output = parse_output(command(f"{line} --ignore-label-times")[1])
    assert output["row"].tolist() == frame.index[~is_pending].tolist()


@pytest.mark.parametrize(("signal_number", "saved_row_count"), [(signal.SIGKILL, 70), (signal.SIGTERM, 130)])
def test_pipe_is_scored_by_row_and_its_checkpoint_survives(command, tmp_path, signal_number, saved_row_count):
    options = ["--learn", "--checkpoint", "model", "--checkpoint-every", 70]
    expected = ss.load_model("model")
    expected.learn_many(NEW_ROWS[:saved_row_count], NEW_ROWS["fraud"][:saved_row_count])
    process = start_command(tmp_path, "predict", "model", *options, stdin=subprocess.PIPE)
    try:
        for line in NEW_ROWS[:130].to_csv(index=False).splitlines():
            print(line, file=process.stdin, flush=True)
            assert process.stdout.readline().split(",")[0] == line.split(",")[0]
        process.send_signal(signal_number)
        process.wait()
    finally:
        result = wait_for_command(process)
    assert result.returncode == (130 if signal_number == signal.SIGTERM else -signal.SIGKILL)
    assert_allclose(
        ss.load_model("model").predict_proba_many(NEW_ROWS), expected.predict_proba_many(NEW_ROWS)
    )


@pytest.mark.parametrize("source", ["input.csv", "-"])
def test_each_row_is_scored_once_and_its_late_label_is_learnt(command, tmp_path, caplog, source):
    def predict_and_learn(frame):
        frame.to_csv("input.csv", index=False)
        line = f"predict model {source} --learn --checkpoint model"
        status, stdout, _ = command(line, (tmp_path / "input.csv").read_text())
        assert status == 0
        return parse_output(stdout)["transaction_id"].tolist()

    expected = ss.load_model("model")
    expected.learn_many(NEW_ROWS[:100], [None] * 100)
    expected.learn_many(NEW_ROWS, NEW_ROWS["fraud"])
    ids = NEW_ROWS["transaction_id"].tolist()
    assert predict_and_learn(NEW_ROWS[:100].drop(columns="fraud")) == ids[:100]
    assert predict_and_learn(NEW_ROWS[:100].assign(fraud=None)) == []
    assert "Skipped 100 unlabelled rows" in caplog.text
    assert predict_and_learn(NEW_ROWS) == ids[100:]
    assert_allclose(
        ss.load_model("model").predict_proba_many(NEW_ROWS), expected.predict_proba_many(NEW_ROWS)
    )


@pytest.mark.parametrize("source", ["future.csv", "-"])
def test_future_time_does_not_reach_the_checkpoint(command, tmp_path, source):
    frame = NEW_ROWS[:4].copy()
    frame.loc[403, "created_at"] = pd.Timestamp("2062-01-17 10:00")
    frame.to_csv("future.csv", index=False)
    text = (tmp_path / "future.csv").read_text()
    line = f"predict model {source} --learn --checkpoint model"
    status, _, stderr = command(line, text)
    assert status == 2
    assert "line 5, column 'created_at': 2062-01-17T10:00:00Z" in stderr
    assert ss.load_model("model").arrival_log.latest_time < pd.Timestamp("2026-02-01").timestamp()
    assert command(f"{line} --max-time-gap soon", text)[0] == 2
    assert command(f"{line} --max-time-gap 20000D", text)[0] == 0


@pytest.mark.parametrize("source", ["input.csv", "-"])
def test_repeated_command_retains_its_earlier_scores(command, tmp_path, source):
    def score_rows(frame, expected_status=0):
        frame.to_csv("input.csv", index=False)
        line = f"predict model {source} --learn --checkpoint model --output scores.csv"
        assert command(line, (tmp_path / "input.csv").read_text())[0] == expected_status
        return (tmp_path / "scores.csv").read_text().splitlines()

    unlabelled_rows = NEW_ROWS.drop(columns="fraud")
    first_lines = score_rows(unlabelled_rows[:20])
    assert len(first_lines) == 21
    assert score_rows(unlabelled_rows[:20]) == first_lines
    assert score_rows(unlabelled_rows[20:25].assign(amount="many"), expected_status=2) == first_lines
    assert score_rows(NEW_ROWS[:20][["transaction_id", "fraud"]]) == first_lines
    assert score_rows(NEW_ROWS[:20]) == first_lines
    assert ss.load_model("model").skipped_label_count == 20
    lines = score_rows(unlabelled_rows[10:30])
    assert lines[:11] == first_lines[:1] + first_lines[11:]
    assert [line.split(",")[0] for line in lines[1:]] == NEW_ROWS["transaction_id"][10:30].tolist()


@pytest.mark.parametrize("method", ["buffer_rows", "flush"])
@pytest.mark.parametrize("input_name", ["csv", "piped_csv"])
def test_rows_whose_scores_were_not_written_are_scored_again(command, monkeypatch, method, input_name):
    def fail_writing(*arguments):
        raise OSError("No space left on device")

    path, standard_input = INPUTS[input_name]
    line = f"predict model {path} --learn --checkpoint model"
    with monkeypatch.context() as patch:
        patch.setattr("skewstream.serving.score_output.ScoreOutput.write_header", lambda *arguments: None)
        patch.setattr(f"skewstream.serving.score_output.ScoreOutput.{method}", fail_writing)
        assert command(line, standard_input)[0] == 2
    assert len(parse_output(command(line, standard_input)[1])) == len(NEW_ROWS)


def test_na_among_numeric_labels_is_unlabelled(command, tmp_path):
    text = "a,class\n" + "".join(f"{row / 7},{[0, 1, 'NA'][row % 3]}\n" for row in range(60))
    (tmp_path / "na.csv").write_text(text)
    assert command("train --learner naive_bayes --stream na.csv --output na")[0] == 0
    for path in ("na.csv", "-"):
        status, stdout, _ = command(f"predict na {path} --learn --checkpoint next", text)
        assert (status, len(parse_output(stdout))) == (0, 60)


def test_libsvm_input_may_lack_the_highest_feature(command, tmp_path):
    (tmp_path / "old.svm").write_text("".join(f"{row % 2} 1:{row / 7} 3:{row % 5}.5\n" for row in range(60)))
    (tmp_path / "short.svm").write_text("1 1:0.5\n0 1:2.5\n")
    (tmp_path / "full.svm").write_text("1 1:0.5 3:0\n0 1:2.5\n")
    assert command("train --learner naive_bayes --stream old.svm --output svm")[0] == 0
    assert command("predict svm short.svm") == command("predict svm full.svm")
    assert command("predict svm short.svm")[0] == 0


def test_errors_suggest_a_metric_name_and_a_per_file_spec(command):
    assert "Did you mean f_measure?" in command("run --learner oob --stream sea --metric f1 --store .")[2]
    NEW_ROWS.assign(leak=1).to_csv("leak.csv", index=False)
    stderr = command("run --learner oob --stream old.csv --stream leak.csv --drop leak --store .")[2]
    assert (
        """in old.csv. Set it for one file with --stream 'file(path="leak.csv", drop=["leak"])'""" in stderr
    )
