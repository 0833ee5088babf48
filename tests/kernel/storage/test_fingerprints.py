"""Every edit of code or data changes the run key, and nothing else does."""

import dis
import importlib
import inspect
import json
import math
import os
import re
import subprocess
import sys
import uuid
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pytest
from pydantic import BaseModel

import skewstream as ss
from platform_core import Schema
from platform_core.fingerprints import module_versions
from platform_core.fingerprints.digests import compute_fingerprint, find_global_names
from platform_core.registry import get_default_registry
from platform_core.runner.experiment import Experiment
from platform_core.runner.study import Listener
from support.commands import TESTS_DIRECTORY, TIMEOUT_SECONDS, write_plugin_metadata
from support.in_process import run_in_process
from support.lab import Coin, Guess, get_window_accuracies

CELL = """
import functools, math, re
import numpy as np
from platform_core import Learner
RATE = 0.5
def helper(x, scale=1): return x * RATE * scale
class Mine(Learner):
    decay: float = 0.9
    pattern = re.compile("a+")
    curve = math.sin
    ufunc = np.exp
    allowed = {"u", "v"}
    def start(self, schema, rng): self.data = [helper(i) for i in range(3)]
    @staticmethod
    @functools.cache
    def fixed(): return 11
    @classmethod
    def shared(cls): return 12
    @property
    def shown(self): return 13
    @functools.cached_property
    def kept(self): return 14
"""
EDITS = [("0.5", "0.6"), ("x * RATE", "x + RATE"), ("scale=1", "scale=2"), ("0.9", "0.8"), ("a+", "b+")]
EDITS += [("sin", "sinh"), ("exp", "exp2"), ('"v"', '"w"'), ("range(3)", "range(4)")]
EDITS += [(str(number), "20") for number in range(11, 15)]
MODULE = """
import numpy as np
from platform_core import Learner
{top}
class Mine(Learner):
    def test_then_train(self, X, y):
        {inner}
        return np.c_[X[:, 0] <= CUT, X[:, 0] > CUT]
"""


def compute_cell_key(source):
    exec(source, scope := {"__name__": "__main__"})
    return compute_fingerprint(scope["Mine"]())


@pytest.mark.parametrize(("old", "new"), EDITS)
def test_an_edit_of_a_cell_changes_its_key(old, new):
    assert compute_cell_key(CELL.replace(old, new)) != compute_cell_key(CELL)


def test_comments_and_unrelated_variables_keep_the_key():
    assert compute_cell_key(f"# moved down\n\n{CELL}\ndata = [1, 2]\nMine.fixed()") == compute_cell_key(CELL)


def test_global_names_match_the_disassembler():
    names = ", ".join(f"name_{index}" for index in range(300))  # more than one byte can index
    module = compile(f"import json.tool\n{names}\nlambda: ({names}, name_0.attribute)", "cell", "exec")
    [function] = filter(inspect.iscode, module.co_consts)
    expected = [
        (instruction.opname, instruction.argval)
        for code in (module, function)
        for instruction in dis.get_instructions(code)
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME", "IMPORT_NAME")
    ]
    assert list(find_global_names(module)) == expected


def test_different_values_have_different_digests():
    a = Guess()
    b = Guess(threshold=0.1)
    loop = []
    loop.append(loop)
    values = [1, 1.0, True, "1", b"1", [1], (1,), {1}, {1: 1}, [[1], 2], [1, [2]], ["a,b"], ["a", "b"], loop]
    values += [np.zeros(2), np.zeros((2, 1)), np.zeros(2, int), np.float32(1), np.float32(2), range(3)]
    values += [[a, b, a], [a, b, b], partial(math.pow, 2), partial(math.pow, 3), re.compile("x")]
    values += [np.ma.masked_array([1, 2], mask) for mask in ([0, 1], [1, 0])]
    assert len(set(map(compute_fingerprint, values))) == len(values)


class CachingMixin:
    @cached_property
    def doubled(self):
        return 2 * self.value


@dataclass(frozen=True)
class CachingDataclass(CachingMixin):
    value: int


class CachingModel(CachingMixin, BaseModel):
    value: int


@pytest.mark.parametrize("cls", [CachingDataclass, CachingModel])
def test_cached_property_value_is_excluded_from_the_fingerprint(cls):
    instance = cls(value=1)
    expected = compute_fingerprint(instance)
    assert instance.doubled == 2
    assert compute_fingerprint(instance) == expected != compute_fingerprint(cls(value=2))
    assert "doubled" in vars(instance)


def test_stream_with_a_schema_parameter_runs(tmp_path, monkeypatch):
    class DeclaredCoin(Coin):
        declared_schema: Schema

        @property
        def schema(self):
            return self.declared_schema

    monkeypatch.setenv("SKEWSTREAM_CACHE_DIR", str(tmp_path))
    [run] = run_in_process(DeclaredCoin(declared_schema=Coin().schema), Guess, metrics="accuracy").runs
    assert (run.status, run.error) == ("ok", None)


def test_each_setting_that_shapes_scores_is_in_the_key():
    def compute_key(**changes):
        settings = {"streams": Coin(), "learners": Guess(), "metrics": "accuracy"} | changes
        return Experiment(**settings).plan_jobs(get_default_registry())[0].key

    changes = [{"streams": Coin(seed=2)}, {"learners": Guess(threshold=0.1)}, {"seeds": [2]}, {"window": 9}]
    changes += [{"metrics": "kappa"}, {"cumulative": True}, {"scoring": "survey"}, {"vary_streams": True}, {}]
    assert len({compute_key(**change) for change in changes}) == len(changes)
    assert compute_key(time_limit=5, learners={"renamed": Guess(threshold=0.7)}) == compute_key()


def test_planning_reads_each_package_once(monkeypatch):
    inspected_names = []
    inspect_package = module_versions._inspect_package
    monkeypatch.setattr(
        module_versions,
        "_inspect_package",
        lambda name: inspected_names.append(name) or inspect_package(name),
    )
    learners = [Guess(threshold=number) for number in range(24)]
    jobs = Experiment(streams=[Coin(seed=seed) for seed in range(500)], learners=learners).plan_jobs(
        get_default_registry()
    )
    assert len({job.key for job in jobs}) == 12_000
    assert len(inspected_names) == len(set(inspected_names))


@pytest.mark.parametrize(
    ("edited", "top", "inner"),
    [
        ("{name}.py", "CUT = 0.8", "pass"),
        ("{name}_cut.py", "from {name}_cut import CUT", "pass"),
        ("{name}_kit/cut.py", "", "from {name}_kit.cut import CUT"),
    ],
    ids=["module", "helper", "package imported late"],
)
def test_edited_module_is_reloaded_by_reused_workers(tmp_path, monkeypatch, edited, top, inner):
    name = f"mine_{uuid.uuid4().hex}"
    edited = tmp_path / edited.format(name=name)
    edited.parent.mkdir(exist_ok=True)
    edited.write_text("CUT = 0.8")
    (tmp_path / f"{name}.py").write_text(MODULE.format(top=top, inner=inner).format(name=name))
    monkeypatch.syspath_prepend(tmp_path)
    run = partial(
        ss.run, Coin(), importlib.import_module(name).Mine, metrics="accuracy", store=tmp_path / "s"
    )
    assert run().runs[0].scores["accuracy"] == 1
    edited.write_text(edited.read_text().replace("CUT = 0.8", "CUT = 0.25"))
    assert run().runs[0].scores["accuracy"] == pytest.approx(0.45, abs=0.05)
    assert len(ss.load(tmp_path / "s")) == 1
    assert len(ss.load(tmp_path / "s", superseded=True)) == 2


COMPILED = """
import numba
CUT = 0.8
@numba.njit
def cut(depth): return cut(depth - 1) if depth else CUT
@numba.{decorator}
def vote(x): return x > cut(1)
"""
CALLER = """
import numba, numpy as np
from platform_core import Learner
{wrapping}
class Mine(Learner):
    def test_then_train(self, X, y): return np.c_[~vote(X[:, 0]), vote(X[:, 0])]
"""


def measure_accuracy(learner, store):
    [run] = ss.run(Coin(), learner, metrics="accuracy", store=store, workers=1).runs
    assert run.status == "ok", run.error
    return run.scores["accuracy"]


@pytest.mark.parametrize(
    ("decorator", "wrapping"),
    [
        ("njit", "from {name} import vote"),
        ("vectorize", "from {name} import vote"),
        ("njit", "from {name} import cut\nvote = numba.njit(lambda x: x > cut(1))"),
    ],
    ids=["njit", "vectorize", "through the cell's own"],
)
def test_a_cell_calls_a_compiled_function_as_it_is_on_disk(tmp_path, monkeypatch, decorator, wrapping):
    path = tmp_path / f"mine_{uuid.uuid4().hex}.py"
    path.write_text(COMPILED.format(decorator=decorator))
    monkeypatch.syspath_prepend(tmp_path)
    exec(CALLER.format(wrapping=wrapping.format(name=path.stem)), cell := {"__name__": "__main__"})
    assert measure_accuracy(cell["Mine"], tmp_path / "s") == 1
    path.write_text(path.read_text().replace("0.8", "0.25"))
    assert measure_accuracy(cell["Mine"], tmp_path / "s") == pytest.approx(0.45, abs=0.05)


@pytest.mark.parametrize("decorator", ["njit", "vectorize"])
def test_a_warm_worker_compiles_a_cell_again_after_its_constant_changes(tmp_path, decorator):
    exec(CALLER.format(wrapping=COMPILED.format(decorator=decorator)), cell := {"__name__": "__main__"})
    assert measure_accuracy(cell["Mine"], tmp_path) == 1
    cell["CUT"] = 0.25
    assert measure_accuracy(cell["Mine"], tmp_path) == pytest.approx(0.45, abs=0.05)


MODEL = """
from skewstream.fast import CompiledLearner, Model
CUT = 0.8
class Rule(Model):
    def _predict(self, x): self.votes[0], self.votes[1] = x.values[0] <= CUT, x.values[0] > CUT
    def _learn(self, x, y, weight): pass
class Mine(CompiledLearner):
    def build(self, schema, rng): return Rule(schema)
"""


def test_a_warm_worker_compiles_a_model_again_after_its_constant_changes(tmp_path):
    exec(MODEL, cell := {"__name__": "__main__"})
    assert measure_accuracy(cell["Mine"], tmp_path) == 1
    cell["CUT"] = 0.25
    assert measure_accuracy(cell["Mine"], tmp_path) == pytest.approx(0.45, abs=0.05)


def test_module_imported_indirectly_by_a_worker_is_not_stale(tmp_path, monkeypatch):
    path = tmp_path / f"mine_{uuid.uuid4().hex}.py"
    path.write_text(MODULE.format(top="CUT = 0.25", inner="pass"))
    monkeypatch.syspath_prepend(tmp_path)

    class ImportingGuess(Guess):
        def start(self, schema, rng, name=path.stem):
            super().start(schema, rng)
            importlib.import_module(name)

    assert get_window_accuracies(ss.run(Coin(), ImportingGuess, metrics="accuracy"))
    path.write_text(MODULE.format(top="CUT = 0.8", inner="pass"))
    [run] = ss.run(Coin(), importlib.import_module(path.stem).Mine, metrics="accuracy").runs
    assert run.scores["accuracy"] == 1


def test_code_edited_after_planning_fails_the_run(tmp_path, monkeypatch):
    path = tmp_path / f"mine_{uuid.uuid4().hex}.py"
    path.write_text(MODULE.format(top="CUT = 0.8", inner="pass"))
    monkeypatch.syspath_prepend(tmp_path)

    class EditingListener(Listener):
        def on_jobs_planned(self, jobs):
            path.write_text(MODULE.format(top="CUT = 0.25", inner="pass"))

    [run] = ss.run(
        Coin(), importlib.import_module(path.stem).Mine, metrics=[], listener=EditingListener()
    ).runs
    assert run.status == "failed"
    assert f"a different version of {path.stem}" in run.error


@pytest.mark.parametrize("is_plugin", [True, False])
def test_plugin_is_versioned_by_file_digest_and_library_by_release(tmp_path, monkeypatch, is_plugin):
    write_plugin_metadata(tmp_path, "installed", "installed")
    (tmp_path / "installed-1.0.dist-info/RECORD").write_text("installed.py,,\n")
    if not is_plugin:
        (tmp_path / "installed-1.0.dist-info/entry_points.txt").unlink()
    monkeypatch.syspath_prepend(tmp_path)
    versions = set()
    for code in ("x = 1", "x = 2"):
        (tmp_path / "installed.py").write_text(code)
        versions.add(module_versions.collect_module_versions("installed")["installed"])
    assert len(versions) == 2 if is_plugin else versions == {"1.0"}


@pytest.mark.parametrize(
    "statement",
    [
        "import os, {name}",
        "import os; import {name}",
        "from os import path; from {name} import x",
        "from {name} \\\n    import os",
        "if True: import {name}",
        "from os import path; __import__('{name}')",
    ],
)
def test_import_beside_known_imports_is_a_dependency(tmp_path, monkeypatch, statement):
    name = f"dependency_{uuid.uuid4().hex}"
    (tmp_path / f"{name}.py").write_text("x = 1")
    (tmp_path / "importer/inner").mkdir(parents=True)
    (tmp_path / "importer/__init__.py").write_text("import os")
    (tmp_path / "importer/inner/module.py").write_text(statement.format(name=name))
    monkeypatch.syspath_prepend(tmp_path)
    assert set(module_versions.collect_module_versions("importer")) == {"importer", name}


def test_directory_listed_twice_in_sys_path_counts_once(tmp_path, monkeypatch):
    (tmp_path / "namespace_package").mkdir()
    (tmp_path / "namespace_package/part.py").write_text("x = 1")
    monkeypatch.syspath_prepend(tmp_path)
    once = module_versions.collect_module_versions("namespace_package")
    monkeypatch.syspath_prepend(tmp_path)
    assert module_versions.collect_module_versions("namespace_package") == once != {}


def test_edited_file_with_unchanged_size_and_mtime_is_reread(tmp_path):
    path = tmp_path / "rows.csv"
    frame = Coin().to_frame()
    run = partial(ss.run, path, Guess(), metrics="accuracy", store=tmp_path / "runs")
    frame.to_csv(path, index=False)
    before = get_window_accuracies(run())
    status = path.stat()
    frame[::-1].to_csv(path, index=False)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert get_window_accuracies(run()) != before


HOLDERS = """
import numba, numpy as np, skewstream as ss
from river import naive_bayes
from sklearn.linear_model import SGDClassifier
from platform_core import Learner
from support.lab import Coin, Guess
@numba.njit
def cut(): return 0.8
@numba.njit
def vote(X): return X[:, 0] > cut()
class Compiled(Learner):
    rule = staticmethod(vote)
    def test_then_train(self, X, y): return np.c_[~self.rule(X), self.rule(X)]
class Holder(Guess):
    models = naive_bayes.GaussianNB(), SGDClassifier(alpha=0.1)
"""
PLAN = """
from platform_core.runner.experiment import Experiment
from platform_core.registry import get_default_registry
learners = [Compiled, Holder, naive_bayes.GaussianNB(), SGDClassifier(loss="log_loss"), "gaussian_nb"]
jobs = Experiment(streams=[Coin(), "sea"], learners=learners).plan_jobs(get_default_registry())
keys.append([job.key for job in jobs])
"""
SHELL = """
import json, sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for cell in json.loads(sys.argv[1]):
    shell.run_cell(cell).raise_error()
print(json.dumps(shell.user_ns["keys"]))
"""


def test_keys_agree_between_a_script_and_a_shell_and_an_edit_changes_one_learner(tmp_path):
    def collect_keys(hash_seed, *arguments):
        env = os.environ | {
            "PYTHONPATH": str(TESTS_DIRECTORY),
            "PYTHONHASHSEED": hash_seed,
            "IPYTHONDIR": str(tmp_path),
        }
        output = subprocess.check_output(
            [sys.executable, *arguments], env=env, timeout=TIMEOUT_SECONDS, cwd=tmp_path
        )
        return json.loads(output.splitlines()[-1])

    (tmp_path / "script.py").write_text(f"import json\nkeys = []\n{HOLDERS}{PLAN}print(json.dumps(keys))")
    [expected] = collect_keys("1", "script.py")
    usage_cell = "ss.test_then_train(Compiled, Coin()); ss.run(Coin(), Compiled, metrics=[]); rule = 5"
    cells = ["keys = []; import pandas, scipy.stats", HOLDERS, PLAN, usage_cell, PLAN, HOLDERS, PLAN]
    cells += [HOLDERS.replace("0.8", "0.7"), PLAN, HOLDERS.replace("alpha=0.1", "alpha=0.2"), PLAN]
    *unedited, first_edit, second_edit = collect_keys("2", "-c", SHELL, json.dumps(cells))
    assert unedited == [expected] * 3
    assert np.not_equal(first_edit, expected).tolist() == [True, False, False, False, False] * 2
    assert np.not_equal(second_edit, expected).tolist() == [False, True, False, False, False] * 2


def test_line_endings_do_not_change_a_module_version(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    versions = []
    for content in b"x = 1\n", b"x = 1\r\n", b"x = 22\r\n":
        (tmp_path / "checked_out.py").write_bytes(content)
        versions.append(module_versions.collect_module_versions("checked_out"))
    assert versions[0] == versions[1] != versions[2]
