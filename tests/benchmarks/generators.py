"""CPU time to generate a stream, beside MOA's for the same one. The target is a fifth of MOA's.

Both sides are warmed, make the same number of rows and keep none; the best of several passes counts.
Ours includes building the stream from its spec. Run: python tests/benchmarks/generators.py [ROWS]
"""

import sys
import time

from moa import run_java

import skewstream as ss

PASSES = 5
TIMER = """
import java.lang.management.ManagementFactory;
import moa.options.ClassOption;
import moa.options.OptionHandler;
import moa.streams.InstanceStream;

public class Timer {
    public static void main(String[] args) throws Exception {
        var clock = ManagementFactory.getThreadMXBean();
        long best = Long.MAX_VALUE;
        double labels = 0;
        for (int pass = 0; pass < Integer.parseInt(args[2]); pass++) {
            var stream = (InstanceStream) ClassOption.cliStringToObject(args[0], InstanceStream.class, null);
            long start = clock.getCurrentThreadCpuTime();
            ((OptionHandler) stream).prepareForUse();
            for (int row = Integer.parseInt(args[1]); row > 0; row--) {
                labels += stream.nextInstance().getData().classValue();
            }
            best = Math.min(best, clock.getCurrentThreadCpuTime() - start);
        }
        System.out.println(labels + " " + best / 1e9);
    }
}
"""


def format_imbalanced_stream(generator, ratios):
    return f"ImbalancedStream -s (generators.{generator}) -c {ratios}"


def format_drifting_stream(segments, spacing, width):
    first, *later = segments
    if not later:
        return first
    drift_stream = format_drifting_stream(later, spacing, width)
    return f"ConceptDriftStream -s ({first}) -d ({drift_stream}) -p {spacing} -w {width}"


def iter_stream_pairs(rows):
    """Yield our spec, its parameters and MOA's command for each stream."""
    base_generators = {
        "agrawal": "AgrawalGenerator",
        "asset_negotiation": "AssetNegotiationGenerator",
        "hyperplane": "HyperplaneGenerator",
        "hyperplane(n_drifting=10, drift_step=0.1)": "HyperplaneGenerator -k 10 -t 0.1",
        "mixed": "MixedGenerator",
        "random_rbf": "RandomRBFGenerator",
        "random_tree": "RandomTreeGenerator",
        "sea": "SEAGenerator",
        "sine": "SineGenerator",
        "text(n_words=100)": "TextGenerator -a 100",
    }
    for spec, command in base_generators.items():
        yield spec, {"length": rows}, f"generators.{command}"
    for name in ("agrawal", "hyperplane", "sea", "random_rbf"):
        yield (
            f"{name}(ratios=[0.95, 0.05])",
            {"length": rows},
            format_imbalanced_stream(base_generators[name], "0.95;0.05"),
        )
    segments = [format_imbalanced_stream(f"AgrawalGenerator -f {n} -i {n}", "0.9;0.1") for n in range(1, 6)]
    our_specs = [f"agrawal(function={n}, ratios=[9, 1])" for n in range(1, 6)]
    for width in (1, rows // 10):
        parameters = {"streams": our_specs, "lengths": rows // 5}
        yield f"concepts(width={width})", parameters, format_drifting_stream(segments, rows // 5, width)


def measure_generation(spec, parameters):
    start = time.process_time()
    stream = ss.stream(spec, **parameters)
    for _ in stream.blocks(stream.schema.block_rows):
        pass
    return time.process_time() - start


def main(rows=200_000):
    print(f"{'ns per row':44}{'ours':>8}{'MOA':>8}{'MOA / ours':>12}")
    for spec, parameters, command in iter_stream_pairs(rows):
        our_seconds = min(measure_generation(spec, parameters) for _ in range(PASSES))
        moa_seconds = float(run_java(TIMER, command, rows, PASSES).split()[-1])
        remark = "" if moa_seconds >= 5 * our_seconds else "  misses the target"
        print(
            f"{spec:44}{our_seconds / rows * 1e9:8.0f}{moa_seconds / rows * 1e9:8.0f}"
            f"{moa_seconds / our_seconds:12.1f}{remark}"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
