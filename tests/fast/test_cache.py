"""The disk cache, and equivalence of compiled, interpreted and blockwise execution."""

import os
import subprocess
import sys

import numpy as np

import skewstream as ss
from skewstream.fast.compiler.cache import _delete_unused_files
from support.rows import generate_mixed_rows, start_learner

CALLEE = "from skewstream.fast import inline\nSCALE = {scale}\n@inline\ndef vote(c): return c + {offset}\n"
LEARNER = """
import numpy as np
from callee import SCALE, vote
from platform_core import Feature, Schema
from skewstream.fast import CompiledLearner, Model

class Constant(Model):
    def _predict(self, x):
        self.votes[0], self.votes[1] = vote(0), vote(1) * SCALE

    def _learn(self, x, y, weight):
        pass

class Fixed(CompiledLearner):
    def build(self, schema, rng):
        return Constant(schema)

learner = Fixed()
learner.start(Schema((Feature("x"),), ("a", "b")), np.random.default_rng(0))
print(learner.predict_proba_one(np.zeros(1))[0])
"""


def run_python(code, directory, **environment):
    command = [sys.executable, "-B", "-c", code]
    process = subprocess.run(
        command, cwd=directory, env=os.environ | environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    return process


def test_compilation_is_logged_cached_and_invalidated_by_an_edited_callee(tmp_path):
    # A new class name keeps the code that an earlier test session cached from being reused.
    (tmp_path / "learner.py").write_text(LEARNER.replace("Constant", f"Constant{os.urandom(8).hex()}"))

    def get_first_probability(**callee):
        (tmp_path / "callee.py").write_text(CALLEE.format(**callee))
        process = run_python("import learner", tmp_path)
        return float(process.stdout), "Compiling fixed" in process.stderr

    assert get_first_probability(offset=1, scale=1.5) == (0.25, True)
    assert get_first_probability(offset=1, scale=1.5) == (0.25, False)
    assert get_first_probability(offset=2, scale=2.0) == (0.25, True)
    assert get_first_probability(offset=0, scale=2.0) == (0.0, True)


def test_the_same_source_runs_without_the_compiler(tmp_path):
    """Python also checks every index."""
    ensemble_options = "base=hat(grace_period=20, tie_threshold=0.3), n_members=2"
    specs = [
        "naive_bayes",
        "ghvfdt(grace_period=20)",
        "csarf(n_members=2)",
        f"rose({ensemble_options}, window=40)",
        f"smote_ob({ensemble_options}, least_size=5)",
        "c_smote(base=arf(n_members=1), least_size=5, max_window=150)",
        "esos_elm(n_members=2, n_units=5, initial_batch=20, period=50, standardise=true)",
    ]
    code = f"""
import sys; sys.path[:0] = {sys.path!r}
import numpy as np
from support.rows import generate_mixed_rows, start_learner
schema, X, y = generate_mixed_rows(250, cardinalities=(3, 4, 400), missing=0.03)
np.save("proba.npy", [start_learner(spec, schema).test_then_train(X, y) for spec in {specs!r}])
"""
    run_python(code, tmp_path, NUMBA_DISABLE_JIT="1")
    schema, X, y = generate_mixed_rows(250, cardinalities=(3, 4, 400), missing=0.03)
    for spec, interpreted in zip(specs, np.load(tmp_path / "proba.npy"), strict=True):
        is_close = np.isclose(start_learner(spec, schema).test_then_train(X, y), interpreted, atol=1e-6).all(
            axis=1
        )
        assert is_close.all(), spec


def test_block_size_changes_no_probability():
    stream = ss.stream("agrawal(ratios=[0.9, 0.1], length=3000)")
    for learner in ("rose", "oob(base=arf(n_members=2), n_members=2)"):
        first, *others = (ss.test_then_train(learner, stream, block_rows=n).proba for n in (1, 77, 4000))
        for proba in others:
            np.testing.assert_array_equal(proba, first)


def test_a_file_that_vanishes_does_not_abort_the_cache_cleanup(tmp_path):
    (tmp_path / "vanished.partial").symlink_to(tmp_path / "missing")
    unused_file = tmp_path / "unused.nbc"
    unused_file.touch()
    os.utime(unused_file, (0, 0))
    _delete_unused_files(tmp_path)
    assert not unused_file.exists()
