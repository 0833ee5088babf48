"""A regression check of `variant="survey"` that needs no reference data.

The expected confusion matrices were produced by the release (commit 8c5abf4) whose parity with the survey's
code was measured. They are not the survey's own results: a mismatch means that the survey variant has changed
since then, and that parity must be measured again before the values are updated.
"""

import pytest
from sklearn.metrics import confusion_matrix

from support.rows import generate_mixed_rows, start_learner

# Rows are true classes, and columns are predicted classes.
EXPECTED_CONFUSION_MATRICES = {
    "arf": [[3075, 128], [373, 424]],
    "arfr": [[2850, 353], [235, 562]],
    "c_smote": [[2792, 411], [267, 530]],
    "calmid": [[3061, 142], [291, 506]],
    "csarf": [[2745, 458], [186, 611]],
    "esos_elm": [[2927, 276], [466, 331]],
    "ghvfdt": [[3060, 143], [292, 505]],
    "hdvfdt": [[3059, 144], [294, 503]],
    "irl": [[3069, 134], [353, 444]],
    "kue": [[3135, 68], [571, 226]],
    "lb": [[3056, 147], [344, 453]],
    "micfoal": [[3034, 169], [412, 385]],
    "oada": [[2989, 214], [319, 478]],
    "oadac2": [[1412, 1791], [35, 762]],
    "oba": [[3086, 117], [324, 473]],
    "oob": [[2901, 302], [155, 642]],
    "orub": [[2936, 267], [311, 486]],
    "osmote": [[3058, 145], [313, 484]],
    "ouob": [[2976, 227], [238, 559]],
    "rose": [[2854, 349], [290, 507]],
    "smote_ob": [[2934, 269], [194, 603]],
    "srp": [[3151, 52], [446, 351]],
    "uob": [[2732, 471], [206, 591]],
    "vfc_smote": [[3012, 191], [336, 461]],
}


@pytest.mark.parametrize(
    ("name", "expected"), EXPECTED_CONFUSION_MATRICES.items(), ids=list(EXPECTED_CONFUSION_MATRICES)
)
def test_the_survey_variant_reproduces_its_pinned_confusion_matrix(name, expected):
    schema, X, y = generate_mixed_rows(4000)
    X[2500:, :3] *= -1  # a sudden drift in the numeric features
    predicted = start_learner(name, schema, variant="survey").test_then_train(X, y).argmax(axis=1)
    assert confusion_matrix(y, predicted).tolist() == expected
