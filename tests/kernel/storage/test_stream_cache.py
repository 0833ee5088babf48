"""The cache never serves stale or damaged rows."""

import os
from pathlib import Path

import numpy as np
import pytest

import skewstream as ss
from platform_core import Block, DataError, Feature, Schema, Stream
from platform_core.fingerprints.digests import get_file_digest
from platform_core.storage import cache
from platform_core.storage.cache import ensure_cache_entry, get_cache_directory
from platform_core.storage.cached_stream import CachedStream
from skewstream.streams.files.streams import File
from support.lab import Coin


class LogStream(Stream):
    """Reads a file of which its parameters hold only the path."""

    path: str

    @property
    def schema(self):
        return Schema((Feature("a"),), ("n", "p"))

    def blocks(self, size):
        rows = np.loadtxt(self.path, ndmin=2)
        for start in range(0, len(rows), size):
            yield Block(rows[start : start + size, :1], rows[start : start + size, 1].astype(int))


class DigestedLogStream(LogStream):
    def fingerprint(self):
        return get_file_digest(Path(self.path))


@pytest.fixture(autouse=True)
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("SKEWSTREAM_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.mark.parametrize("stream_class", [LogStream, DigestedLogStream])
@pytest.mark.parametrize("is_wrapped", [False, True])
def test_a_custom_stream_follows_the_file_that_it_reads(tmp_path, stream_class, is_wrapped):
    path = tmp_path / "log.txt"
    stream = stream_class(path=str(path))
    if is_wrapped:
        stream = ss.stream("label_noise", stream=stream, rate=0)
    for rows in ([[1, 0], [2, 1]], [[1, 0], [2, 1], [3, 0]], [[7, 0], [2, 1], [3, 0]]):
        np.savetxt(path, rows)
        assert np.column_stack(CachedStream.from_stream(stream).to_arrays()).tolist() == rows


def test_only_streams_that_may_read_external_data_are_read_for_their_fingerprint(monkeypatch):
    class PureCoin(Coin):
        is_pure = True

    class CustomSea(type(ss.stream("sea"))):
        pass

    def raise_if_read(self, size):
        raise AssertionError("rows were read")

    for stream_class in (Coin, CustomSea.__base__):
        monkeypatch.setattr(stream_class, "blocks", raise_if_read)
    assert PureCoin().fingerprint() != ss.stream("sea").fingerprint()
    for stream in (CustomSea(), ss.stream("shuffle", stream=Coin())):
        with pytest.raises(AssertionError, match="rows were read"):
            stream.fingerprint()


def flip_bit(path):
    status = path.stat()
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


def truncate_file(path):
    os.truncate(path, path.stat().st_size // 2)


@pytest.mark.parametrize("damage", [flip_bit, truncate_file, os.unlink])
@pytest.mark.parametrize("pattern", ["*/*/X", "*/*/y", "*/*/*.json", "tables/*/*", "*/*/*"])
def test_damaged_cache_files_are_rebuilt(tmp_path, cache_directory, caplog, damage, pattern):
    path = tmp_path / "rows.csv"
    Coin(length=200).to_frame().to_csv(path, index=False)
    expected = np.column_stack(CachedStream.from_stream(File(path=path)).to_arrays())
    for file in list(cache_directory.glob(pattern)):
        damage(file)
    if damage is flip_bit and pattern in ("*/*/X", "*/*/*"):  # the two hard links were flipped twice
        flip_bit(next(cache_directory.glob("*/*/X")))
    for stream in (CachedStream.from_stream(File(path=path)), File(path=path)):
        assert np.array_equal(np.column_stack(stream.to_arrays()), expected)
    assert "is rebuilt" in caplog.text


def test_truncation_during_a_read_is_an_error():
    stream = CachedStream.from_stream(Coin(length=5000))
    blocks = stream.blocks(1000)
    next(blocks)
    truncate_file(stream.ensure_cached() / "y")
    with pytest.raises(DataError, match="truncated while in use"):
        list(blocks)


def test_an_unwritable_cache_directory_is_logged(cache_directory, caplog):
    cache_directory.touch()
    assert get_cache_directory("streams").is_dir()
    assert f"{cache_directory} is not writable" in caplog.text


def test_an_entry_that_cannot_be_renamed_is_not_evicted(cache_directory, monkeypatch):
    rename = Path.rename

    def rename_unless_open(path, target):
        if path.name == "a":
            raise PermissionError("as on Windows, while a file in it is open")
        return rename(path, target)

    monkeypatch.setattr(Path, "rename", rename_unless_open)
    monkeypatch.setattr("platform_core.storage.cache.MAX_BYTES", 0)
    for index, key in enumerate("abcde"):
        entry = ensure_cache_entry("streams", key, lambda entry: (entry / "rows").write_text("1"))
        os.utime(entry, (index, index))
    assert sorted(path.name for path in entry.parent.iterdir() if path.is_dir()) == list("acde")


def test_eviction_is_amortised_and_bounds_the_size(cache_directory, monkeypatch):
    scanned_sections = []
    evict_entries = cache._evict_entries
    monkeypatch.setattr(cache, "_evict_entries", lambda path: scanned_sections.append(evict_entries(path)))
    monkeypatch.setattr(cache, "MAX_BYTES", 160_000)
    for index in range(200):
        entry = ensure_cache_entry("streams", str(index), lambda entry: (entry / "X").write_text("1" * 1000))
    assert len(scanned_sections) <= 200 / 5
    assert 155_000 < sum(path.stat().st_size for path in entry.parent.glob("*/*")) < 167_000
