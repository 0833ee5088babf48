"""Encoding of a category that the training stream lacks, in an open column."""

import math
import re

from platform_core import Learner, Schema
from skewstream.bridges.river.values import is_missing_number
from skewstream.fast.learner import CompiledLearner
from skewstream.streams.readers.tokens import normalize_text
from skewstream.tables.vocabulary import TextsByCode, Vocabulary, compute_code

_WHOLE_NUMBER = re.compile(r"(-?\d+)\.0+")


def encode_new_category(value: object, new_texts: TextsByCode) -> float:
    """Return the code of `value`, or NaN if it is missing, and add its text to `new_texts`.

    As for a known category, 10, 10.0 and " 10" are equal.
    """
    if is_missing_number(value):
        return math.nan
    text = normalize_text(str(value))
    if match := _WHOLE_NUMBER.fullmatch(text):
        text = match[1]
    code = compute_code(text)
    new_texts[code] = text
    return code


def admit_new_codes(learner: Learner, schema: Schema, vocabulary: Vocabulary | None) -> None:
    """Stop a started, compiled `learner` from replacing the codes in the open columns with NaN."""
    if vocabulary is not None and isinstance(learner, CompiledLearner):
        for index, feature in enumerate(schema.features):
            if feature.name in vocabulary.column_names:
                learner._driver.upper_bounds[index] = math.inf
