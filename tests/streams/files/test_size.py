"""Wide and long tables, and the size limits."""

import gzip
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import skewstream as ss

# RLIMIT_DATA limits writable memory; libraries reserve far more address space than they use.
MEMORY_LIMITED_SCRIPT = """
import resource, sys
import skewstream as ss
from platform_core import DataError
import pyarrow
pyarrow.set_memory_pool(pyarrow.system_memory_pool())
resource.setrlimit(resource.RLIMIT_DATA, (700 * 2**20,) * 2)
for path in sys.argv[1:]:
    try:
        print(sum(len(y) for _, y in ss.stream(path).blocks(4000)))
    except DataError as error:
        print(error)
"""


@pytest.mark.parametrize("suffix", [".csv", ".arff", ".parquet"])
def test_wide_data_with_many_classes_and_categories(tmp_path, suffix):
    rng = np.random.default_rng(1)
    wide = pd.DataFrame(rng.random((200, 2000)).round(3)).add_prefix("f")
    wide = pd.concat([wide, pd.Series([f"c{row % 100}" for row in range(200)], name="y")], axis=1)
    high_cardinality = pd.DataFrame(
        {"v": [f"v{row % 10_000}" for row in range(20_000)], "y": list("abbb") * 5000}
    )
    for frame in (wide, high_cardinality):
        reloaded = ss.stream(ss.export(frame, tmp_path / f"t{suffix}")).to_frame()
        assert_array_equal(reloaded.to_numpy(), frame.to_numpy())


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's RLIMIT_DATA")
def test_long_files_and_size_limits_under_a_memory_limit(tmp_path, monkeypatch):
    def compress_repeated(header, chunk, repeat_count):
        return gzip.compress(header.encode()) + gzip.compress(chunk.encode(), 1) * repeat_count

    unique_rows = "".join(f"v{row},w{row},{row % 2}\n" for row in range(120_000))
    attributes = "@attribute a numeric\n" * 10_000
    cases = {
        "3000000": compress_repeated("a,b,y\n", "0.5,x,no\n1.5,y,yes\n" * 50_000, 30),
        "limit of 100,000 categories": compress_repeated("a,b,y\n", unique_rows, 500),
        "limit of 1,000 classes": compress_repeated(
            "a,y\n", "".join(f"1,c{row}\n" for row in range(9999)), 5000
        ),
        "20,000 features": compress_repeated("", "1," * 500_000 + "1\n", 1000),
        "more than 20,000 features": compress_repeated("@relation r\n", attributes, 5000),
        "a line is longer": compress_repeated("a,b\n", "1," * 500_000, 1000),
    }
    paths = [tmp_path / f"{index}.gz" for index in range(len(cases))]
    for path, content in zip(paths, cases.values(), strict=True):
        path.write_bytes(content)
    monkeypatch.setenv("OPENBLAS_NUM_THREADS", "1")
    process = subprocess.run(
        [sys.executable, "-c", MEMORY_LIMITED_SCRIPT, *paths], capture_output=True, text=True, timeout=300
    )
    assert process.returncode == 0, process.stderr
    for expected, line in zip(cases, process.stdout.splitlines(), strict=True):
        assert expected in line
