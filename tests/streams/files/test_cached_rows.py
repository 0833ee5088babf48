"""A table's features are stored once, although both the scan cache and the stream cache use them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from platform_core import Block
from platform_core.storage.cached_stream import CachedStream
from skewstream.streams.files.streams import File

ROWS = [[1.5, 2], [3.5, 4], [5.5, 6]]


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setenv("SKEWSTREAM_CACHE_DIR", str(tmp_path / "cache"))
    (tmp_path / "rows.csv").write_text("a,b,class\n1.5,2,x\n3.5,4,y\n5.5,6,x\n")
    return tmp_path / "rows.csv"


def test_the_features_are_shared_and_outlive_the_scan(path):
    stream = File(path=path)
    cached = CachedStream.from_stream(stream)
    assert (cached.ensure_cached() / "X").samefile(stream.get_features_path())
    shutil.rmtree(stream.get_features_path().parent)
    X, y = cached.to_arrays()
    assert (X.tolist(), y.tolist()) == (ROWS, [0, 1, 0])


def test_features_are_copied_if_hard_links_fail(path, monkeypatch):
    def raise_permission_error(*_):
        raise PermissionError

    monkeypatch.setattr(Path, "hardlink_to", raise_permission_error)
    assert CachedStream.from_stream(File(path=path)).to_arrays().X.tolist() == ROWS


def test_subclass_that_overrides_blocks_is_not_linked(path):
    class Negated(File):
        def blocks(self, size):
            return (Block(-X, y) for X, y in super().blocks(size))

    assert np.negative(CachedStream.from_stream(Negated(path=path)).to_arrays().X).tolist() == ROWS
