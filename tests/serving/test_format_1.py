"""Model files from commit 8c5abf4 load, predict as they did, go on learning, and convert to format 2."""

import json
import sys
import tarfile
from pathlib import Path

import numpy as np
import pytest

import skewstream as ss
from platform_core import BatchLearner, Learner, Schema
from serving.fixtures.write_model_archive import CLASSES, FEATURES
from serving.state_snapshot import list_type_migrations

FIXTURES = Path(__file__).parent / "fixtures"
BUILT_IN = "format1"
FOREIGN = "format1_foreign"
PROBE_ROW_COUNT = 20

pytestmark = pytest.mark.xdist_group("format_1")


def list_models(archive_name):
    with tarfile.open(FIXTURES / f"{archive_name}.tar.xz") as archive:
        names = [name for name in archive.getnames() if name.endswith(".model")]
    return [(archive_name, name.removesuffix(".model")) for name in names]


@pytest.fixture(scope="module")
def directories(tmp_path_factory):
    directories = {name: tmp_path_factory.mktemp(name) for name in (BUILT_IN, FOREIGN)}
    for name, directory in directories.items():
        with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
            archive.extractall(directory, filter="data")
    return directories


def predict_rows(model, rows):
    if isinstance(model, Learner | BatchLearner):
        return model.predict_proba(np.array(rows["X"][:PROBE_ROW_COUNT]))
    labels = CLASSES[: max(rows["y"]) + 1]
    answers = map(model.predict_proba_one, rows["dicts"][:PROBE_ROW_COUNT])
    return np.array([[answer[label] for label in labels] for answer in answers])


def learn_rows(model, rows):
    if isinstance(model, Learner):
        model.learn(np.array(rows["X"]), np.array(rows["y"]))
    elif isinstance(model, BatchLearner):
        model.fit(np.array(rows["X"]), np.array(rows["y"]))
    else:
        for row, label in zip(rows["dicts"], rows["labels"], strict=True):
            model.learn_one(row, label)


@pytest.mark.parametrize(("archive_name", "name"), list_models(BUILT_IN) + list_models(FOREIGN))
def test_a_format_1_model_continues(archive_name, name, directories, tmp_path):
    if archive_name == FOREIGN and sys.version_info[:2] != (3, 14):
        pytest.skip("the file holds Python 3.14 bytecode")
    directory = directories[archive_name]
    expected = json.loads((directory / f"{name}.json").read_text())
    rows = json.loads((directory / "rows.json").read_text())[str(expected["class_count"])]
    expected_proba = [
        [answer[label] for label in CLASSES if label in answer] if isinstance(answer, dict) else answer
        for answer in expected["proba"]
    ]
    model = ss.load_model(directory / f"{name}.model")
    if archive_name == BUILT_IN and name.startswith("bare/"):
        new_model = model.clone()
        new_model.start(Schema(FEATURES, CLASSES[: expected["class_count"]]), np.random.default_rng(0))
        learn_rows(new_model, rows)
        assert list_type_migrations(model, new_model) == [], "migration_table.py lacks these entries"
    ss.save_model(model, tmp_path / "model")
    converted = ss.load_model(tmp_path / "model", allow_pickle=archive_name == FOREIGN)

    for each in (model, converted):
        np.testing.assert_allclose(predict_rows(each, rows), expected_proba, atol=1e-6)
        learn_rows(each, rows)
    proba = predict_rows(model, rows)
    np.testing.assert_allclose(proba.sum(axis=1), 1)
    np.testing.assert_array_equal(predict_rows(converted, rows), proba)
