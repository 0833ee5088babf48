"""Model format 2: what it refuses, and how it is migrated."""

import hashlib
import importlib
import pickle
import subprocess
import sys
import threading
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import skewstream as ss
from platform_core import StoreError
from platform_core.conformance.samples import SampleLearner
from skewstream.serving import allow_list, model_file
from skewstream.serving import migrations as m


def test_a_path_may_start_from_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    ss.save_model(SampleLearner(feature=2), "~/model")
    assert (tmp_path / "model").exists()
    assert ss.load_model("~/model").feature == 2


def test_saving_and_loading_make_no_copy_of_the_whole_model(tmp_path):
    model = ss.train_model("oob", "random_rbf(n_features=500, n_classes=10, length=200)")
    ss.save_model(model, tmp_path / "model")
    ss.load_model(tmp_path / "model")  # imports, and loads the compiled code
    tracemalloc.start()
    try:
        ss.save_model(model, tmp_path / "model")
        save_peak = tracemalloc.get_traced_memory()[1]
        loaded = ss.load_model(tmp_path / "model")
        load_peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    file_size = (tmp_path / "model").stat().st_size
    assert loaded.size_bytes() == pytest.approx(file_size, rel=0.1)
    assert save_peak < 0.5 * file_size
    assert load_peak < 1.5 * file_size


def test_a_path_through_a_file_is_refused(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(StoreError, match="Cannot save"):
        ss.save_model(ss.to_river(SampleLearner), tmp_path / "file" / "model")


def test_a_failed_save_keeps_the_older_file(tmp_path):
    model = ss.to_river(SampleLearner)
    model.learn_one({"x": 1.0}, "a")
    ss.save_model(model, tmp_path / "model")
    model.lock = threading.Lock()
    with pytest.raises(StoreError, match="lock"):
        ss.save_model(model, tmp_path / "model")
    assert [file.name for file in tmp_path.iterdir()] == ["model"]
    assert ss.load_model(tmp_path / "model").predict_one({"x": 1.0}) == "a"


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        (lambda saved: b"a,b\n1,2\n", "not written by save_model"),
        (lambda saved: saved[:-20], "checksum"),
        (lambda saved: saved.replace(b"format 2", b"format 9", 1), "has model format 9"),
    ],
)
def test_a_wrong_file_is_refused(damage, reason, tmp_path):
    path = tmp_path / "model"
    ss.save_model(SampleLearner(), path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(StoreError, match=reason):
        ss.load_model(path)


CELL = """
import enum
RATE = 1
class Mode(enum.Enum):
    FAST = 1
class Mine:
    mode = Mode.FAST
    def rate(self): return RATE * self.mode.value
"""


def test_loading_leaves_the_class_of_a_cell_as_it_is(tmp_path):
    exec(CELL, cell := {"__name__": "__main__"})
    ss.save_model(cell["Mine"](), tmp_path / "model")
    loaded = ss.load_model(tmp_path / "model")
    cell["RATE"] = 2
    assert isinstance(loaded, cell["Mine"])
    assert cell["Mine"]().rate() == 2


def test_bytecode_of_another_python_is_refused(tmp_path, monkeypatch):
    exec(CELL, cell := {"__name__": "__main__"})
    ss.save_model(cell["Mine"](), tmp_path / "cell")
    ss.save_model(SampleLearner(feature=2), tmp_path / "plugin")
    monkeypatch.setattr(model_file, "get_python_version", lambda: "3.99")
    assert ss.load_model(tmp_path / "plugin").feature == 2
    with pytest.raises(StoreError, match="needs Python"):
        ss.load_model(tmp_path / "cell")


def test_models_of_one_class_from_another_process_keep_their_own_globals(tmp_path):
    saving = "import skewstream as ss\nfor RATE in 1, 2: ss.save_model(Mine(), str(RATE))"
    subprocess.run([sys.executable, "-c", CELL + saving], cwd=tmp_path, check=True)
    models = [ss.load_model(tmp_path / name) for name in "12"]
    assert [model.rate() for model in models] == [1, 2]


def test_a_built_in_learner_loads_without_unpickling(tmp_path, monkeypatch):
    model = ss.to_river("naive_bayes")
    row = {"x": Decimal("1.5"), "day": pd.Timestamp(0), "gap": pd.NA, "colour": np.str_("red")}
    model.learn_one(row, np.int64(1))
    model.learn_one({"x": 2.0}, np.int64(0))
    expected = model.predict_proba_one(row)
    ss.save_model(model, tmp_path / "model")
    monkeypatch.delattr(model_file, "decode_pickle")
    for name in ("load", "loads", "Unpickler"):
        monkeypatch.delattr(pickle, name)
    assert ss.load_model(tmp_path / "model").predict_proba_one(row) == expected


def test_allow_pickle_false_refuses_a_foreign_object(tmp_path):
    ss.save_model(SampleLearner(), tmp_path / "model")
    with pytest.raises(StoreError, match="allow_pickle is False"):
        ss.load_model(tmp_path / "model", allow_pickle=False)


def test_every_damaged_file_is_refused(tmp_path):
    path = tmp_path / "model"
    ss.save_model(ss.test_then_train("naive_bayes", "sea(length=200)").learner, path)
    content = path.read_bytes()
    rng = np.random.default_rng(0)
    for index in [*range(200), *rng.integers(len(content), size=100)]:
        flipped = bytearray(content)
        flipped[index] ^= 1 << rng.integers(8)
        for damaged in (flipped, content[:index]):
            path.write_bytes(damaged)
            with pytest.raises(StoreError):
                ss.load_model(path)


def test_a_truncated_format_1_file_is_reported_as_truncated(tmp_path):
    payload = pickle.dumps({"weights": bytearray(1024)})
    for length in (0, 1, 222, len(payload) - 1):
        (tmp_path / "model").write_bytes(b"Skewstream model 0.1.0\n" + payload[:length])
        with pytest.raises(StoreError, match="damaged or truncated"):
            ss.load_model(tmp_path / "model")


def replace_in_file(path, old, new):
    """Edit the content of a model file, and give it a valid checksum."""
    signature, _, content = path.read_bytes().split(b"\n", 2)
    assert old in content
    content = content.replace(old, new)
    path.write_bytes(b"\n".join([signature, hashlib.sha256(content).hexdigest().encode(), content]))


@pytest.mark.parametrize(
    "path", ["builtins:print", "skewstream.api:run", "skewstream.fast.structs:inspect.getmodule", "this:s"]
)
def test_a_path_outside_the_allow_list_is_refused(path, tmp_path):
    ss.save_model(ss.test_then_train("naive_bayes", "sea(length=200)").learner, tmp_path / "model")
    replace_in_file(tmp_path / "model", b"collections:deque", path.encode())
    with pytest.raises(StoreError, match="not part of a built-in learner"):
        ss.load_model(tmp_path / "model")
    assert "this" not in sys.modules


def test_another_release_number_alone_is_no_obstacle(tmp_path, monkeypatch):
    with monkeypatch.context() as later_release:
        later_release.setattr(model_file, "version", lambda name: "9.0")
        ss.save_model(SampleLearner(feature=2), tmp_path / "same")
        later_release.setattr(model_file, "MIGRATIONS", [*model_file.MIGRATIONS, m.MoveModule("a", "b")])
        ss.save_model(SampleLearner(feature=2), tmp_path / "changed")
    assert ss.load_model(tmp_path / "same").feature == 2
    with pytest.raises(StoreError, match=r"needs Skewstream 9\.0"):
        ss.load_model(tmp_path / "changed")


PLUGIN = """
from platform_core import Learner
from skewstream.fast import Pool, Record, Struct

class Mean(Record):
    total: float
    count: int

class Node(Record):
    low: float
    high: float
    mean: Mean

class Tree(Struct):
    nodes: Pool[Node]
    root: Node
    decay: float

class Base(Learner):
    depth: int = 1

class Forest(Base):
    def grow(self):
        self.seen = 7
        self.tree = Tree()
        self.tree.nodes = Pool(Node, 2)
        self.tree.decay = 0.5
        for node in (self.tree.nodes[1], self.tree.root):
            node.low, node.high, node.mean.total, node.mean.count = 1.0, 2.0, 3.0, 4
"""


@pytest.fixture(params=["graph", "pickle"])
def load_after_edit(request, tmp_path, monkeypatch):
    """Saves a model of `PLUGIN`. Returns a function that edits that module and loads the model."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    if request.param == "graph":
        monkeypatch.setattr(allow_list, "STATE_MODULES", (*allow_list.STATE_MODULES, "forest", "woods"))
    (tmp_path / "forest.py").write_text(PLUGIN)
    model = importlib.import_module("forest").Forest(depth=3)
    model.grow()
    ss.save_model(model, tmp_path / "model")
    del sys.modules["forest"]

    def load(replacements, migrations=(), module="forest"):
        source = PLUGIN
        for old, new in replacements.items():
            source = source.replace(old, new)
        (tmp_path / "forest.py").unlink()
        (tmp_path / f"{module}.py").write_text(source)
        importlib.invalidate_caches()
        monkeypatch.setattr(model_file, "MIGRATIONS", [*model_file.MIGRATIONS, *migrations])
        return ss.load_model(tmp_path / "model", allow_pickle=request.param == "pickle")

    return load


@pytest.mark.parametrize(
    ("replacements", "message"),
    [
        ({"decay": "fading"}, "Tree has changed.*lacks the field 'fading'"),
        ({"decay: float": "decay: int"}, "'decay' was saved with another type"),
        ({"high": "top"}, "Node has changed.*lacks the field 'top'.*no longer has the field 'high'"),
        ({"count: int": "count: int\n    spread: float"}, "Mean has changed.*lacks the field 'spread'"),
        ({"depth": "height"}, "Forest has changed.*lacks the field 'height'"),
        ({"Node": "Leaf"}, "needs forest:Node"),
    ],
)
def test_a_change_without_a_migration_is_refused_by_name(replacements, message, load_after_edit):
    with pytest.raises(StoreError, match=message):
        load_after_edit(replacements)


@pytest.mark.parametrize("load_after_edit", ["pickle"], indirect=True)
def test_a_plugins_renamed_attribute_is_refused_by_name(load_after_edit):
    with pytest.raises(StoreError, match="no longer has the field 'seen'"):
        load_after_edit({"seen": "row_count"})


@pytest.mark.parametrize("load_after_edit", ["pickle"], indirect=True)
def test_a_plugin_can_migrate_its_own_fields(load_after_edit):
    method = "def __setstate__(self, state):\n        self.row_count = state['seen']\n    def grow"
    assert load_after_edit({"seen": "row_count", "def grow": method}).row_count == 7


def test_reordered_fields_keep_their_values(load_after_edit):
    model = load_after_edit({"low: float\n    high: float": "high: float\n    low: float"})
    assert (model.tree.nodes[1].low, model.tree.nodes[1].high) == (1, 2)


def test_migrations_apply_in_order_to_every_kind_of_field(load_after_edit):
    model = load_after_edit(
        {
            "Node": "Leaf",
            "depth": "height",
            "seen": "row_count",
            "decay: float": "fading: float\n    limit: int",
            "low: float\n    high: float": "high: float\n    width: float\n    weight: float",
            "total": "sum",
        },
        [
            m.RenameField("forest:Base", "depth", "height"),
            m.ComputeField("forest:Node", "width", lambda fields: 10 * (fields["high"] - fields["low"])),
            m.RemoveField("forest:Node", "high"),
            m.MoveModule("forest", "woods"),
            m.RenameClass("woods:Node", "woods:Leaf"),
            m.RenameField("woods:Leaf", "low", "high"),
            m.AddField("woods:Leaf", "weight", 0.25),
            m.RenameField("woods:Mean", "total", "sum"),
            m.RenameField("woods:Tree", "decay", "fading"),
            m.AddField("woods:Tree", "limit", 9),
            m.RenameField("woods:Forest", "seen", "row_count"),
        ],
        module="woods",
    )
    assert (model.spec, model.row_count, model.tree.fading, model.tree.limit) == (
        "forest(height=3)",
        7,
        0.5,
        9,
    )
    for leaf in (model.tree.nodes[1], model.tree.root):
        assert (leaf.high, leaf.width, leaf.weight, leaf.mean.sum, leaf.mean.count) == (1, 10, 0.25, 3, 4)
