"""Reading files, beside pandas, pyarrow and river: python tests/benchmarks/reading.py [--long]

Skewstream's first read also hashes and checks the file and writes its cache. With --long, a whole run on
10,000,000 rows is compared with one on a tenth of them.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.csv
import pyarrow.parquet
from river import stream as river_stream

import skewstream as ss

RUN_SCRIPT = """
import os, re, sys
from pathlib import Path
import skewstream as ss
status = ss.run(sys.argv[1], "naive_bayes", workers=1).summary()["status"].item()
children = [pid for file in Path("/proc/self/task").glob("*/children") for pid in file.read_text().split()]
processes = [Path("/proc", pid) for pid in ["self", *children]]
peaks = [int(re.search(r"VmHWM:\\s*(\\d+)", (each / "status").read_text())[1]) >> 10 for each in processes]
ticks = sum(int(field) for each in processes for field in (each / "stat").read_text().split()[13:15])
print(f"{status}, peak MB by process {peaks}, {ticks / os.sysconf('SC_CLK_TCK'):.1f} s of CPU", end=", ")
"""


def generate_table(rows, width):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(rows, width)).round(6)).add_prefix("f")
    nominal_columns = {
        "colour": rng.choice(["red", "green", "blue"], rows),
        "y": np.where(frame["f0"] > 1, "a", "b"),
    }
    return pd.concat([frame, pd.DataFrame(nominal_columns)], axis=1)


def measure_seconds(read, path):
    start = time.process_time()
    read(path)
    return time.process_time() - start


def read_stream(path):
    return sum(1 for _ in ss.stream(path).blocks(4000))


def get_peer_readers(suffix, width):
    if suffix == ".parquet":
        return {"pandas": pd.read_parquet, "pyarrow": pyarrow.parquet.read_table}
    if suffix == ".arff":
        return {"river": lambda path: sum(1 for _ in river_stream.iter_arff(path, target="y"))}
    numbers = {f"f{index}": float for index in range(width)}
    return {
        "pandas": pd.read_csv,
        "pyarrow": pyarrow.csv.read_csv,
        "river": lambda path: sum(1 for _ in river_stream.iter_csv(path, target="y", converters=numbers)),
    }


def compare_readers(directory):
    print("CPU seconds (the first table also pays for imports)")
    for rows, width in [(100, 20), (1000, 20), (200_000, 20), (2000, 2000)]:
        source = ss.stream(generate_table(rows, width))
        for suffix in (".csv", ".arff", ".parquet"):
            path = ss.export(source, directory / f"{rows}{suffix}")
            readers = {"first read": read_stream, "cached": read_stream} | get_peer_readers(suffix, width)
            times = "  ".join(f"{name} {measure_seconds(read, path):.3f}" for name, read in readers.items())
            print(f"{rows:>7,} x {width:<5} {suffix:<9} {times}")


def measure_long_runs(directory):
    print("A whole run, on Linux (the shortest also pays for compiling)")
    header, _, body = generate_table(100_000, 8).to_csv(index=False).partition("\n")
    for repeats in (1, 10, 100):
        with (path := directory / "long.csv").open("w") as file:
            file.writelines([header + "\n", *[body] * repeats])
        print(f"{repeats * 100_000:>10,} rows: ", end="", flush=True)
        start = time.perf_counter()
        subprocess.run([sys.executable, "-c", RUN_SCRIPT, path], check=True)
        print(f"{time.perf_counter() - start:.1f} s in all")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary_directory:
        os.environ["SKEWSTREAM_CACHE_DIR"] = temporary_directory
        (measure_long_runs if "--long" in sys.argv else compare_readers)(Path(temporary_directory))
