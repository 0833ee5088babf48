"""An error in user code is reported in a short message with its line and a remedy."""

import re
import runpy

import pytest

import skewstream as ss
from platform_core import SkewstreamError

TEMPLATE = """
import numpy as np
from platform_core import Floats, Ints
from skewstream.fast import *

def plain_function(value):
    return value

@inline
def get_half(values):
    return values[len(values) / 2]

class Item(Record):
    value: float

class Limits:
    CAP = 10.0

class Mine(Model):
    count: int
    labels: Ints
    items: Pool[Item]
    random: Random
    rows: list[Row]
    {declare}

    def __init__(self, schema):
        super().__init__(schema)
        self.labels = np.zeros(2)
        self.items = Pool(Item, 2)
        self.rows = [Row(2)]
        self.rate = 0.5
        {init}

    def _predict(self, x):
        pass

    def _learn(self, x, y, weight):
        {learn}

class Learner(CompiledLearner):
    def build(self, schema, rng):
        return Mine(schema)
"""
MISTAKES = [
    ("learn", "self.votes[x[0]] = 1.0", r"index is a float.*int\("),
    ("learn", "self.count = self.labels[y / 2]", "index is a float"),
    ("learn", "self.items[weight].value = 1.0", "index is a float"),
    ("learn", "self.rows[weight].changed()", "index is a float"),
    ("learn", "self.votes[0] = Limits.CAP", "cannot read Limits.CAP. Use a module-level constant"),
    ("learn", "model_of(None, None, None)", r"cannot call model_of. Call reset\(\)"),
    ("learn", "self.votes[0] = x[weight]", "index is a float"),
    ("learn", "self.votes[0] = self.rate", "no field or method rate.*annotated"),
    ("learn", "self.rate = weight", "no field or method rate.*annotated"),
    ("learn", "self.conut += 1", "did you mean count"),
    ("learn", "self.count += weight", "Mine.count is an int field.*Annotate the field as float"),
    ("learn", "self.votes = np.zeros(2)", "cannot replace the array votes"),
    ("learn", "plain_function(y)", "plain_function is a Python function.*@inline"),
    ("learn", "super()._learn(x, y, weight)", r"no super\(\)"),
    ("learn", "self.learn(x, y, weight=1.0)", "by position"),
    ("learn", "self.random = Random()", "Record field.*needs no constructor"),
    ("learn", "copy(self.votes, 1.0)", "numba cannot compile"),
    ("learn", "return self.votes", "must not return a value"),
    ("init", "self.random = Random()", r"Random is a Record.*self.random.seed\("),
    ("init", "self.count = 0.5", "Mine.count holds integers"),
    ("init", "self.labels = [0.5]", "Mine.labels holds integers"),
    ("init", "self.labels = np.zeros((2, 2))", "has 1 axes, not 2"),
    ("init", "self.items = Pool(Random, 2)", r"holds Pool\[Item\], not Pool\[Random\]"),
    ("init", "self.items = Pool(Row, 2)", "takes a Record subclass"),
    ("init", "self.random = self.items[0]", "holds Random, not Item"),
    ("declare", "def wants_label(self): return True", r"must take the arguments \(self, x\)"),
]


def get_error_message(tmp_path, **statements):
    source = TEMPLATE.format(**{"declare": "", "init": "", "learn": "pass"} | statements)
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(SkewstreamError) as raised:
        ss.test_then_train(runpy.run_path(str(tmp_path / "mine.py"))["Learner"](), "sea(length=10)")
    return str(raised.value)


@pytest.mark.parametrize(("section", "statement", "remedy"), MISTAKES)
def test_a_mistake_is_reported_with_its_line_and_remedy(tmp_path, section, statement, remedy):
    message = get_error_message(tmp_path, **{section: statement})
    line_number = TEMPLATE[: TEMPLATE.index(f"{{{section}}}")].count("\n") + 1
    assert message.startswith(f"mine.py, line {line_number}, `{statement}`: ")
    assert re.search(remedy, message)
    assert len(message) < 320


def test_a_mistake_in_a_called_function_is_reported_there(tmp_path):
    message = get_error_message(tmp_path, learn="get_half(self.votes)")
    assert "`return values[len(values) / 2]`: An index is a float" in message


@pytest.mark.parametrize(
    ("declaration", "remedy"),
    [
        ("decay: float = 0.9", "cannot have a default value. Set it in __init__"),
        ("votes: Floats", "already defined by a base class"),
        ("extra: list[Item]", "cannot be list"),
        ("extra: Pool[Row]", "cannot be .*Pool"),
        ("extra: Floats", "__init__ must set extra"),
        ("class Bad(Record): values: Floats", "pointer, which a Record cannot hold"),
        ("class Bad(Row, Poisson): pass", "cannot inherit fields from two classes"),
        ("@virtual\n    def get_rate(self, y): return 1.0", "Annotate each argument of Mine.get_rate"),
    ],
)
def test_an_invalid_declaration_is_rejected(tmp_path, declaration, remedy):
    assert re.match(rf"mine.py, line \d+, .*{remedy}", get_error_message(tmp_path, declare=declaration))
