"""Any thread may call, copy, pickle or save a served model."""

import copy
import pickle
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import skewstream as ss
from platform_core import Learner


class TwoStepCounter(Learner):
    """Its two counts differ only in the middle of `learn_one`, where it lets other threads run."""

    def start(self, schema, rng):
        self.started = SlowToSerialize([0])
        self.finished = [0]

    def predict_proba_one(self, x):
        assert self.started == self.finished
        return np.array([1.0, self.finished[0]])

    def learn_one(self, x, y, weight=1.0):
        count = self.started[0] + 1
        self.started[0] = count
        time.sleep(1e-4)
        self.finished[0] = count


class SlowToSerialize(list):
    def __getstate__(self):
        time.sleep(1e-3)


@pytest.fixture(autouse=True)
def frequent_thread_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def copy_by_saving(model, path):
    ss.save_model(model, path)
    return ss.load_model(path)


@pytest.mark.parametrize(
    "copy_model",
    [
        copy_by_saving,
        lambda model, path: pickle.loads(pickle.dumps(model)),
        lambda model, path: copy.deepcopy(model),
        lambda model, path: ss.to_river(model),
    ],
    ids=["save_model", "pickle", "deepcopy", "to_river"],
)
def test_a_copy_made_during_learning_is_consistent(copy_model, tmp_path):
    model = ss.to_river(TwoStepCounter, classes=[0, 1])

    def learn_rows():
        for _ in range(100):
            model.learn_one({"x": 1.0}, 1)
            model.predict_one({"x": 1.0})

    model.learn_one({"x": 1.0}, 1)
    with ThreadPoolExecutor(2) as executor:
        futures = [executor.submit(learn_rows) for _ in range(2)]
        for _ in range(10):
            copy_model(model, tmp_path / "model").predict_one({"x": 1.0})
        for future in futures:
            future.result()
    assert model.predict_proba_one({"x": 1.0})[0] == pytest.approx(1 / 202)


def test_threads_that_share_a_compiled_model_get_the_answers_for_their_own_rows():
    stream = ss.stream("agrawal(length=2000)")
    frame = stream.to_frame()
    labels = frame.pop(stream.schema.target).tolist()
    rows = frame.to_dict("records")
    model = ss.to_river("arf", stream.schema)
    with ThreadPoolExecutor(4) as executor:
        list(executor.map(model.learn_one, rows, labels))
        answers = list(executor.map(model.predict_proba_one, rows))
    assert answers == list(map(model.predict_proba_one, rows))
    assert np.mean([max(answer, key=answer.get) for answer in answers] == np.array(labels)) > 0.8
