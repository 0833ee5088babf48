"""Time and peak memory of the whole command on 1,000,000 and 10,000,000 rows, generated and from a file.

It needs 2 GB of temporary disk. An argument gives another number of rows.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pyarrow as pa
from pyarrow import csv

import skewstream as ss


def measure_command(stream, directory):
    """Return the wall seconds, and the peak combined memory of the command and its worker."""
    command = [sys.executable, "-m", "skewstream", "run", "--stream", stream, "--learner", "naive_bayes"]
    env = os.environ | {"SKEWSTREAM_CACHE_DIR": str(directory / "cache")}
    start_time = time.perf_counter()
    peak = 0
    with psutil.Popen(
        [*command, "--store", directory / "runs"], env=env, stdout=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in [process, *process.children()]))
            time.sleep(0.02)
    assert process.returncode == 0
    return time.perf_counter() - start_time, peak / 2**20


def format_generator_spec(n_rows, directory):
    return f"sea(length={n_rows})"


def write_csv(n_rows, directory):
    path = directory / f"{n_rows}.csv"
    with path.open("wb") as output:
        for number, (X, y) in enumerate(ss.stream(format_generator_spec(n_rows, directory)).blocks(100_000)):
            table = pa.table([*X.round(4).T, y], names=["a", "b", "c", "class"])
            csv.write_csv(table, output, csv.WriteOptions(include_header=number == 0))
    return str(path)


def main(n_rows=10_000_000):
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        measure_command(format_generator_spec(200_000, directory), directory)  # compiles
        for title, create_source in {"generated": format_generator_spec, "file": write_csv}.items():
            (short, _), (long, peak) = (
                measure_command(create_source(n, directory), directory) for n in (n_rows // 10, n_rows)
            )
            ratio = f"{long / short:.1f} times a tenth of it"
            print(f"{title}, {n_rows:,} rows: {long:.1f} s, {ratio}; peak {peak:.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
