"""The state of built-in learners changes only together with the migration table."""

import json

import numpy as np
import pytest

import skewstream as ss
from serving import state_snapshot
from skewstream.serving import migrations as m


@pytest.fixture(scope="module")
def built_in_state():
    return state_snapshot.describe_built_in_state()


def test_every_change_of_state_has_a_migration(built_in_state):
    snapshot = json.loads(state_snapshot.SNAPSHOT_PATH.read_text())
    if problem := state_snapshot.find_snapshot_problem(snapshot, built_in_state):
        pytest.fail(f"{problem}\nThen run: {state_snapshot.RENEW_COMMAND}", pytrace=False)


def test_a_plain_attribute_of_another_type_is_reported():
    old, new = (ss.test_then_train("naive_bayes", "sea(length=100)").learner for _ in range(2))
    assert state_snapshot.list_type_migrations(old, new) == []
    new._row_shape = np.array(new._row_shape)
    [entry] = state_snapshot.list_type_migrations(old, new)
    assert entry.startswith("m.ComputeField(")
    assert '"_row_shape"' in entry


BASE = "package.old:Base"
CHILD = "package.old:Child"


def describe_hierarchy(base_fields, base=BASE, child=CHILD):
    return {
        base: {"bases": [], "fields": base_fields},
        child: {"bases": [base], "fields": base_fields | {"own": ""}},
    }


@pytest.mark.parametrize(
    ("current", "expected_entry", "migration"),
    [
        (
            describe_hierarchy({"rate": "float64", "count": "int64"}),
            f'm.AddField("{BASE}", "count"',
            m.AddField(BASE, "count", 0),
        ),
        (describe_hierarchy({}), f'm.RemoveField("{BASE}", "rate")', m.RemoveField(BASE, "rate")),
        (
            describe_hierarchy({"rate": "int64"}),
            f'm.ComputeField("{BASE}", "rate"',
            m.ComputeField(BASE, "rate", lambda fields: round(fields["rate"])),
        ),
        (
            describe_hierarchy({"decay": "float64"}),
            f'm.RenameField("{BASE}", "rate", "decay")',
            m.RenameField(BASE, "rate", "decay"),
        ),
        (
            describe_hierarchy({"rate": "float64"}, child="package.new:Child"),
            f'm.RenameClass("{CHILD}", "package.new:Child")',
            m.RenameClass(CHILD, "package.new:Child"),
        ),
    ],
)
def test_a_change_is_reported_once_until_it_has_its_entry(current, expected_entry, migration):
    saved = describe_hierarchy({"rate": "float64"})
    [entry] = state_snapshot.list_missing_migrations(saved, current, [])
    assert entry.startswith(expected_entry)
    assert state_snapshot.list_missing_migrations(saved, current, [migration]) == []
