"""The pyarrow fast path that splits text into columns, for CSV and ARFF."""

from collections.abc import Collection, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.csv

from skewstream.streams.readers.table import Batch
from skewstream.streams.readers.text import count_byte
from skewstream.streams.readers.tokens import NUMERIC_NAS

_NULL_VALUES = sorted({variant for token in NUMERIC_NAS for variant in (token, token.upper(), token.title())})


def split_regular_lines(
    text: str, line: int, width: int, sep: str, quote: str, floats: Collection[int], null: Sequence[str] = ()
) -> Batch | None:
    """Return None unless each line is a row of `width` cells. Columns in `floats` are parsed if possible."""
    data = text.encode()
    names = [str(position) for position in range(width)]
    if quote in text and count_byte(data, quote) % 2:
        return None
    column_types = dict.fromkeys(names, pa.string()) | dict.fromkeys(map(str, floats), pa.float64())
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=sep, quote_char=quote),
            pyarrow.csv.ConvertOptions(
                column_types=column_types,
                check_utf8=False,
                null_values=null or _NULL_VALUES,
                strings_can_be_null=bool(null),
                quoted_strings_can_be_null=not null,
            ),
        )
    except pa.ArrowInvalid:
        return split_regular_lines(text, line, width, sep, quote, (), null) if floats else None
    if table.num_rows != count_byte(data, "\n"):
        return None
    return Batch(table.combine_chunks().to_batches()[0].columns, line + np.arange(table.num_rows))
