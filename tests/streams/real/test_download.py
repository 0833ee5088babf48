"""Downloads are verified, retried, cached and cancellable, and a failure skips only its data set."""

import gzip
import subprocess
import sys

import numpy as np
import pytest

import skewstream as ss
from platform_core import Learner, SpecError, Unsupported
from platform_core.registry import get_default_registry
from platform_core.runner.experiment import Experiment
from platform_core.runner.study import Listener, Study
from platform_core.utils.download_progress import DownloadProgress, observe_downloads
from skewstream.streams.real.download import ensure_downloaded
from skewstream.streams.real.multi_class import ShuttleMulticlass

CONTENT = bytes(range(256)) * 400
CAUSES = {
    "cut": "IncompleteRead",
    "cut_without_length": "ended after 51,200 of 102,400 bytes",
    "corrupt": "SHA256 hash",
    "oversized": "larger than the expected 102,400 bytes",
    "unavailable": "503",
}


@pytest.fixture
def file(mirror):
    return mirror.add_file("two words.bin", CONTENT)


@pytest.fixture
def data_set(mirror):
    rows = "".join(f"{row / 8}\t{row % 3}\n" for row in range(30))
    return mirror.add_data_set(ShuttleMulticlass, [gzip.compress(f"A1\ttarget\n{rows}".encode())], 30)


def test_a_file_is_downloaded_once_and_then_works_offline(mirror, file, monkeypatch, tmp_path):
    assert ensure_downloaded(file).read_bytes() == CONTENT
    monkeypatch.setenv("SKEWSTREAM_DATA_MIRROR", str(tmp_path / "absent"))
    assert ensure_downloaded(file).read_bytes() == CONTENT
    assert mirror.requests == [file.filename]


def test_without_a_mirror_the_origin_is_used(mirror, monkeypatch):
    file = mirror.add_file("data.bin", b"")
    mirror.contents = {"origin/data.bin": b""}
    monkeypatch.delenv("SKEWSTREAM_DATA_MIRROR")
    ensure_downloaded(file)
    assert mirror.requests == ["origin/data.bin"]


def test_a_damaged_cached_file_is_downloaded_again(file):
    ensure_downloaded(file).write_bytes(b"damaged")
    assert ensure_downloaded(file).read_bytes() == CONTENT


@pytest.mark.parametrize("fault", CAUSES)
def test_a_transient_fault_is_retried(mirror, file, fault):
    mirror.faults[file.filename] = [fault] * 2
    assert ensure_downloaded(file).read_bytes() == CONTENT
    assert len(mirror.requests) == 3


@pytest.mark.parametrize(("fault", "cause"), CAUSES.items())
def test_a_persistent_fault_names_its_cause_and_caches_nothing(mirror, file, fault, cause, tmp_path):
    mirror.faults[file.filename] = [fault] * 3
    with pytest.raises(Unsupported, match=cause):
        ensure_downloaded(file)
    paths = (tmp_path / "cache" / "downloads").iterdir()
    assert [path for path in paths if path.suffix != ".lock" and path.name != ".growth"] == []
    assert ensure_downloaded(file).read_bytes() == CONTENT


def test_a_missing_file_is_not_retried_and_the_password_is_not_shown(mirror, file, monkeypatch):
    monkeypatch.setenv("SKEWSTREAM_DATA_MIRROR", mirror.url.replace("//", "//user:secret@"))
    mirror.faults[file.filename] = ["missing"]
    with pytest.raises(Unsupported, match="404") as raised:
        ensure_downloaded(file)
    assert len(mirror.requests) == 1
    assert "secret" not in str(raised.value)


@pytest.mark.parametrize("fault", ["stalled", "silent"])
def test_a_stalled_download_times_out(mirror, file, fault, monkeypatch):
    monkeypatch.setenv("SKEWSTREAM_DOWNLOAD_TIMEOUT", "0.2")
    mirror.faults[file.filename] = [fault] * 3
    with pytest.raises(Unsupported, match=r"stalled for 0\.2 s|timed out"):
        ensure_downloaded(file)


@pytest.mark.parametrize("timeout", ["0", "nan", "inf", "1m"])
def test_an_invalid_timeout_is_rejected(file, timeout, monkeypatch):
    monkeypatch.setenv("SKEWSTREAM_DOWNLOAD_TIMEOUT", timeout)
    with pytest.raises(SpecError, match="SKEWSTREAM_DOWNLOAD_TIMEOUT must be a number of seconds"):
        ensure_downloaded(file)


def test_a_directory_is_a_verified_mirror(mirror, file, monkeypatch, tmp_path):
    monkeypatch.setenv("SKEWSTREAM_DATA_MIRROR", str(tmp_path))
    with pytest.raises(Unsupported, match="FileNotFoundError"):
        ensure_downloaded(file)
    (tmp_path / file.filename).write_bytes(CONTENT[::-1])
    with pytest.raises(Unsupported, match="SHA256 hash"):
        ensure_downloaded(file)
    (tmp_path / file.filename).write_bytes(CONTENT)
    assert ensure_downloaded(file).read_bytes() == CONTENT
    assert mirror.requests == []


def test_a_second_process_waits_for_the_first_download(mirror, file):
    script = (
        "from skewstream.streams.real.download import *\n"
        f"print(flush=True)\nprint(ensure_downloaded({file!r}).stat().st_size)"
    )
    processes = []

    def start_second_process(_):
        if not processes:  # this process holds the lock until the observer returns
            processes.append(subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE))
            processes[0].stdout.readline()

    with observe_downloads(start_second_process):
        assert ensure_downloaded(file).read_bytes() == CONTENT
    assert int(processes[0].communicate()[0]) == len(CONTENT)
    assert mirror.requests == [file.filename]


def test_an_observer_receives_the_progress(file):
    updates = []
    with observe_downloads(updates.append):
        ensure_downloaded(file)
    assert updates[-1] == DownloadProgress(file.filename, len(CONTENT), len(CONTENT))


def test_a_terminal_shows_a_progress_bar(file, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    ensure_downloaded(file)
    assert file.filename in capsys.readouterr().err


@pytest.mark.parametrize("fault", ["stalled", "silent"])
def test_cancelling_a_study_interrupts_a_stalled_download(mirror, data_set, fault):
    mirror.faults[data_set.filenames[0]] = [fault]
    study = Study(Experiment(streams=[data_set()], learners=["naive_bayes"]), get_default_registry())

    class CancellingListener(Listener):
        def on_download_progress(self, progress):
            if mirror.requests:
                study.cancel()

    assert len(study.run(CancellingListener()).runs) == 0
    assert len(mirror.requests) == 1
    assert data_set().schema.n_classes == 3


def test_a_failed_download_skips_only_its_data_set(mirror, data_set):
    class Uniform(Learner):
        def predict_proba_one(self, x):
            return np.ones(3)

        def learn_one(self, x, y, weight=1.0):
            pass

    streams = {"served": data_set(), "absent": "electricity", "substitute": ss.stream("survey/bin_real/GMSC")}
    summary = ss.run(streams, [Uniform], workers=1).summary().set_index("stream")
    assert summary.status.to_dict() == {"served": "ok", "absent": "skipped", "substitute": "skipped"}
    assert "ELEC.arff.zip could not be downloaded" in summary.error["absent"]
    assert "404" in summary.error["substitute"]
