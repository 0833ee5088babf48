"""Learners defined in a notebook cell of a real Jupyter kernel."""

from pathlib import Path

import nbformat
from nbclient import NotebookClient

from support.pages import read_page

LEARNER = '''
@ss.register
class Prior(Learner):
    """Predicts the recent class shares."""
    decay: float = 0.99

    def start(self, schema, rng):
        self.sizes = np.ones(len(schema.classes))

    def predict_proba_one(self, x):
        return self.sizes / self.sizes.sum()

    def learn_one(self, x, y, weight=1.0):
        self.sizes *= self.decay
        self.sizes[y] += gain(weight)

    def facts(self):
        return {"pid": os.getpid()}
'''
SET_UP = """
import os
import numpy as np
import skewstream as ss
from platform_core import Learner
from platform_core.runner.study import Listener

def gain(weight):
    return weight

class Other(Learner):
    def predict_proba_one(self, x):
        return np.array([0.5, 0.5])

    def learn_one(self, x, y, weight=1.0):
        pass

def list_computed_learners():
    names = []

    class RecordingListener(Listener):
        def on_run_finished(self, run, reused):
            assert run.status == "ok" and run.facts.get("pid") != os.getpid(), run
            names.extend([] if reused else [run.learner])

    learners = [Prior, "prior(decay=0.5)", Other]
    listener = RecordingListener()
    ss.run(["sea(length=500)"], learners, metrics=["accuracy"], store="runs", workers=1, listener=listener)
    return names
"""


def test_editing_a_cell_recomputes_that_learner_only(tmp_path):
    cells = [
        SET_UP,
        LEARNER,
        "assert list_computed_learners() == ['prior', 'prior(decay=0.5)', 'other']",
        LEARNER,
        "assert list_computed_learners() == []",
        LEARNER.replace("np.ones(", "2 * np.ones("),
        "assert list_computed_learners() == ['prior', 'prior(decay=0.5)']",
        "assert ss.check('prior').passed",
        "def gain(weight):\n    return 2 * weight",
        "assert list_computed_learners() == ['prior', 'prior(decay=0.5)']",
        "assert len(ss.load('runs')) == 3",
    ]
    run_cells(cells, tmp_path)


def test_a_compiled_learner_from_a_cell_is_sent_to_workers_after_running_in_process(tmp_path):
    _, files = read_page(Path(__file__).parents[3] / "docs/tutorial.md")
    cells = [
        files["fast_mean.py"],
        "import skewstream as ss\nfrom platform_core.fingerprints.digests import compute_fingerprint",
        "key = compute_fingerprint(FastMean())\nstream = 'sea(length=500)'",
        "trace = ss.test_then_train(FastMean, stream)",
        "assert ss.check(FastMean).passed and compute_fingerprint(FastMean()) == key",
        "[run] = ss.run([stream], [FastMean], metrics=['accuracy']).runs",
        "assert run.scores['accuracy'] == (trace.proba.argmax(axis=1) == trace.y).mean(), run",
        "ss.save_model(trace.learner, 'model')",
        "assert (ss.load_model('model').model.means == trace.learner.model.means).all()",
    ]
    run_cells(cells, tmp_path)


def run_cells(cells, tmp_path):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell) for cell in cells])
    NotebookClient(notebook, timeout=600, startup_timeout=300).execute(cwd=tmp_path)
