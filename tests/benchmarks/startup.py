"""Times the commands that give a first result, from an empty cache and again.

python tests/benchmarks/startup.py
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

RUN_COMMAND = "run --stream shuttle --learner hoeffding_tree --learner oob --learner rose"
REPEAT_COUNT = 5


def time_command(command, directory):
    """Return the wall seconds of `skewstream command`, whose cache and output are in `directory`."""
    start_time = time.perf_counter()
    subprocess.run(
        [sys.executable, "-m", "skewstream", *command.split()],
        cwd=directory,
        env=os.environ | {"SKEWSTREAM_CACHE_DIR": f"{directory}/cache"},
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - start_time


def main():
    with tempfile.TemporaryDirectory() as directory:

        def print_median(title, command, repeat_count=REPEAT_COUNT):
            seconds = statistics.median(time_command(command, directory) for _ in range(repeat_count))
            print(f"{title:<24}{seconds:6.2f} s", flush=True)

        print_median("run, empty cache", RUN_COMMAND, repeat_count=1)
        print_median("run, again", RUN_COMMAND)
        print_median("list", "list")
        time_command(f"{RUN_COMMAND} --store runs", directory)
        print_median("report of three runs", "report runs --output report.html")


if __name__ == "__main__":
    main()
