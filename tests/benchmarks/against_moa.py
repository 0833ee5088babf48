"""Compare speed and peak memory with MOA's, on stream shapes that the recorded streams do not cover."""

import subprocess
import sys
import tempfile
from pathlib import Path

from moa import find_moa_jar, run_java

import skewstream as ss
from learners import MOA, measure_our_learner

LEARNERS = ("hoeffding_tree", "oba", "arf")
SHAPES = {
    "2,000 rows": "hyperplane(length=2000, seed=7)",
    "500,000 rows": "sine(ratios=[0.9, 0.1], length=500000, seed=7)",
    "200 numeric features": "random_rbf(n_features=200, length=10000, seed=7)",
    "100 nominal features": "text(n_words=100, length=20000, seed=7)",
    "30 classes": "random_rbf(n_classes=30, length=20000, seed=7)",
}
MEMORY_STREAM = "agrawal(ratios=[0.95, 0.05])"
PEAK_MEMORY_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def measure_peak_megabytes(*command):
    """Return the peak memory of `command`.

    A child inherits its parent's peak, so a small process starts it.
    """
    return int(subprocess.check_output([sys.executable, "-c", PEAK_MEMORY_SCRIPT, *map(str, command)])) / 1024


def compare_memory(file):
    ss.export(MEMORY_STREAM, file)
    task = f"EvaluatePrequential -l ({MOA['arf']}) -s (ArffFileStream -f {file}) -f 500"
    script = f"import skewstream as ss; ss.test_then_train('arf', {str(file)!r})"
    commands = {
        "ss.test_then_train": (sys.executable, "-c", script),
        "MOA": ("java", "-cp", find_moa_jar(), "moa.DoTask", task),
        "MOA with the serial collector": (
            "java",
            "-XX:+UseSerialGC",
            "-cp",
            find_moa_jar(),
            "moa.DoTask",
            task,
        ),
    }
    measure_peak_megabytes(*commands["ss.test_then_train"])  # compiles, and scans the file
    for name, command in commands.items():
        print(f"arf on 200,000 instances, {name}: {measure_peak_megabytes(*command):.0f} MB", flush=True)


def compare_speed(file):
    print(f"\n| Times MOA | {' | '.join(f'`{name}`' for name in LEARNERS)} |\n|" + "---|" * 4)
    for shape, spec in SHAPES.items():
        stream = ss.stream(spec)
        ss.export(stream, file)
        program = Path(__file__).with_name("TimeLearners.java")
        learners = ";".join(map(MOA.get, LEARNERS))
        moa_seconds = [float(line.split()[-1]) for line in run_java(program, 1, learners, file).splitlines()]
        our_seconds = [measure_our_learner(name, stream.schema, *stream.to_arrays()) for name in LEARNERS]
        speedups = (f"{peer / own:.1f}" for peer, own in zip(moa_seconds, our_seconds, strict=True))
        print(f"| {shape} | {' | '.join(speedups)} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        compare_memory(Path(directory, "memory.arff"))
        compare_speed(Path(directory, "speed.arff"))
