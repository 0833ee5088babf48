"""Without a schema, a served model picks up late classes, features and categories, and forgets nothing."""

import numpy as np
import pytest

import skewstream as ss
from platform_core import Learner
from skewstream.serving.generations import MAX_GENERATIONS


class SecondClassVoter(Learner):
    """Always predicts class index 1, the positive class."""

    def predict_proba_one(self, x):
        return np.array([0.0, 1.0])

    def learn_one(self, x, y, weight=1.0):
        pass


class StartCounter(SecondClassVoter):
    start_count = 0

    def start(self, schema, rng):
        StartCounter.start_count += 1


def learn_rows(model, rows):
    for row, label in rows:
        model.learn_one(row, label)


def compute_accuracy(model, rows):
    return np.mean([model.predict_one(row) == label for row, label in rows])


def generate_lookup_rows(rng, row_count):
    """Each of 40 shops has its own label, so a few recent rows cannot teach them all."""
    return [({"shop": f"s{i}", "x": rng.normal()}, "ab"[i % 2]) for i in rng.integers(40, size=row_count)]


@pytest.mark.parametrize(
    ("majority", "minority", "expected"),
    [(0, 1, 1), (1, 0, 1), (-1, 1, 1), (True, False, True), ("0", "1", "1"), ("ok", "bad", "bad"), (1, 2, 2)],
)
@pytest.mark.parametrize("first_index", [0, 1])
def test_the_positive_class_does_not_depend_on_the_first_label(majority, minority, expected, first_index):
    model = ss.to_river(SecondClassVoter)
    labels = [(majority, minority)[first_index]] + ([majority] * 9 + [minority]) * 10
    learn_rows(model, [({"x": 0.0}, label) for label in labels])
    assert model.predict_one({"x": 0.0}) == expected


def test_a_late_class_is_learnt_and_the_old_ones_are_kept():
    rng = np.random.default_rng(0)
    model = ss.to_river("naive_bayes", memory=200)
    learn_rows(model, generate_lookup_rows(rng, 2000))
    learn_rows(model, [({"shop": "s0", "x": rng.normal()}, "a") for _ in range(300)])
    old_rows = generate_lookup_rows(rng, 300)
    assert compute_accuracy(model, old_rows) == 1
    for label, centre in (("c", 10), ("d", 20), ("e", 30), ("f", 40), ("g", 50)):
        new_rows = [({"shop": f"s{i % 40}", "x": rng.normal(centre)}, label) for i in range(300)]
        learn_rows(model, new_rows)
        assert compute_accuracy(model, new_rows) > 0.98
        assert compute_accuracy(model, old_rows) > 0.98
    assert sum(model.predict_proba_one({"x": 15.0}).values()) == pytest.approx(1)
    assert len(model._generations) <= MAX_GENERATIONS


@pytest.mark.parametrize(
    "generate_values",
    [lambda rng, y: {"late": rng.normal(6 * y)}, lambda rng, y: {"colour": ("pink", "grey")[y]}],
    ids=["feature", "category"],
)
def test_a_late_value_is_used(generate_values, tmp_path):
    rng = np.random.default_rng(0)
    labels = (rng.random(2000) < 0.2).astype(int).tolist()
    rows = [({"noise": rng.normal(), "colour": "red", "late": None}, y) for y in labels]
    rows[1200:] = [(row | generate_values(rng, y), y) for row, y in rows[1200:]]
    model = ss.to_river("naive_bayes")
    learn_rows(model, rows[:1215])
    ss.save_model(model, tmp_path / "model")
    loaded = ss.load_model(tmp_path / "model", allow_pickle=False)
    for each in (model, loaded):
        learn_rows(each, rows[1215:1800])
    assert compute_accuracy(model, rows[1800:]) > 0.98
    assert loaded.predict_proba_one(rows[-1][0]) == model.predict_proba_one(rows[-1][0])


def test_a_useless_late_feature_costs_no_accuracy_and_then_no_time():
    rng = np.random.default_rng(0)
    model = ss.to_river("naive_bayes", memory=300)
    learn_rows(model, generate_lookup_rows(rng, 1000))
    for row, label in generate_lookup_rows(rng, 3000):
        assert model.predict_one(row | {"late": 1.0}) == label
        model.learn_one(row | {"late": 1.0}, label)
    assert len(model._generations) == 1


def test_ever_new_categories_start_few_learners():
    StartCounter.start_count = 0
    model = ss.to_river(StartCounter, memory=64)
    learn_rows(model, [({"session": f"s{index // 20}"}, index % 2) for index in range(5000)])
    assert StartCounter.start_count < 20
