"""Columns whose dates or decimal marks have different formats in the files of one stream.

The scan infers one parser per column. Where none fits every file, each file is parsed as it would be alone,
and the scan gets typed values.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from skewstream.streams.encoding.inference import FeatureEncoder, collect_proven_parsers
from skewstream.streams.readers.parameters import FileParameters
from skewstream.streams.readers.read_errors import wrap_read_errors
from skewstream.streams.readers.table import Batch, Cells, FloatColumns, RawTable
from skewstream.streams.readers.tokens import NUMERIC_NAS
from skewstream.streams.readers.value_parsing import ALTERNATIVE_PARSERS, PARSERS, mask_missing
from skewstream.streams.sources.concatenation import TablePart

_SAMPLE_ROWS = 200
_EncodersByColumn = dict[str, FeatureEncoder]
PartOpener = Callable[[], Iterable[TablePart]]


def unify_formats(open_parts: PartOpener, options: FileParameters) -> PartOpener:
    """Return `open_parts`, with each column that no single parser fits converted to numbers or timestamps.

    Raises:
        DataError: If the format of such a column is ambiguous in a file.
    """
    parsed_names, has_conflict = _sample_formats(open_parts(), options)
    if not has_conflict:
        return open_parts
    encoders_by_part = _infer_parsers(open_parts(), parsed_names, options)
    mixed_names = {
        name
        for name in parsed_names
        if _is_mixed([encoders[name] for encoders in encoders_by_part.values() if name in encoders])
    }
    return lambda: (
        TablePart(name, _convert_columns(table, encoders_by_part.get(name, {}), mixed_names))
        for name, table in open_parts()
    )


def _sample_formats(parts: Iterable[TablePart], options: FileParameters) -> tuple[set[str], bool]:
    """Return the columns of numbers or dates in a sample of each part, and whether any has two formats."""
    text_names = {*map(str, (*options.nominal, *options.drop, options.target, options.id_column))}
    missing_tokens = NUMERIC_NAS | {token.lower() for token in options.missing_tokens}
    common_parsers: dict[str, list[str]] = {}
    for part_name, table in parts:
        all_cells: list[Cells] = [None] * len(table.columns)
        if any(column.kind == "untyped" for column in table.columns):  # a typed column needs no sample
            with wrap_read_errors(part_name):
                batch = next(table.read_batches(tuple), None)
            all_cells = batch.columns if batch else []
        for column, cells in zip(table.columns, all_cells, strict=False):
            parsers = options.select_parsers(column.kind)
            if column.name in text_names or column.is_empty:
                continue
            is_text = column.kind == "untyped" and cells.type == pa.string()
            sample = _sample_cells(cells, missing_tokens) if is_text else None
            fits = partial(_is_parsable, sample)
            if sample is not None and not len(sample):
                continue
            candidates = common_parsers.get(column.name, parsers)
            common = [parser for parser in candidates if parser in parsers and fits(parser)]
            if not common and not any(map(fits, parsers)):
                text_names.add(column.name)
            common_parsers[column.name] = common
    parsed_names = common_parsers.keys() - text_names
    return parsed_names, not all(common_parsers[name] for name in parsed_names)


def _sample_cells(cells: Cells, missing_tokens: Collection[str]) -> Cells:
    """Return evenly spaced values of the text `cells`, without the missing ones."""
    sample = cells.take(np.arange(0, len(cells), 1 + len(cells) // _SAMPLE_ROWS))
    return mask_missing(sample, missing_tokens).drop_null()


def _is_parsable(sample: Cells | None, parser: str) -> bool:
    """Return whether `parser` accepts all of `sample`, which is None for a typed column."""
    return sample is None or not np.isnan(PARSERS[parser](sample)).any()


def _infer_parsers(
    parts: Iterable[TablePart], names: Collection[str], options: FileParameters
) -> dict[str, _EncodersByColumn]:
    """Return the encoders of the columns `names` in each part, inferred from all of its rows.

    An ambiguous format follows the other columns of the part, or else the other parts.
    """
    encoders_by_part: dict[str, _EncodersByColumn] = {}
    default_decimals = {}
    for part_name, table in parts:
        format_location = partial("{} {}".format, table.unit)  # a bound method would retain `table`
        encoders = {
            index: FeatureEncoder(
                column, format_location, options.missing_tokens, options.select_parsers(column.kind)
            )
            for index, column in enumerate(table.columns)
            if column.name in names and not column.is_empty
        }
        with wrap_read_errors(part_name):
            for cells, lines in table.read_batches(tuple):
                for index, encoder in encoders.items():
                    encoder.encode_cells(cells[index], lines)
        encoders_by_part[part_name] = {encoder.column.name: encoder for encoder in encoders.values()}
        default_decimals[part_name] = table.default_decimal
    proven_by_part = {name: collect_proven_parsers(each.values()) for name, each in encoders_by_part.items()}
    all_proven = set[str]().union(*proven_by_part.values())
    for part_name, proven in proven_by_part.items():
        evidence = proven | {each for each in all_proven if ALTERNATIVE_PARSERS.get(each) not in proven}
        with wrap_read_errors(f"{part_name}, whose format differs from that of another file"):
            for encoder in encoders_by_part[part_name].values():
                encoder.is_stale = False  # no value has been used yet
                encoder.resolve_parser(evidence, default_decimals[part_name])
    return encoders_by_part


def _is_mixed(encoders: list[FeatureEncoder]) -> bool:
    """Return whether the `encoders` of one column all have numbers or all have dates, but share no parser."""
    encoders = [encoder for encoder in encoders if encoder.missing_count < encoder.row_count]
    return (
        all(encoder.parsers for encoder in encoders)
        and len({encoder.is_date for encoder in encoders}) == 1
        and not set.intersection(*(set(encoder.parsers) for encoder in encoders))
    )


def _convert_columns(table: RawTable, encoders: _EncodersByColumn, names: Collection[str]) -> RawTable:
    """Return `table` with its untyped columns among `names` converted by `encoders`."""
    converted = {
        index: encoders[column.name]
        for index, column in enumerate(table.columns)
        if column.name in names and column.name in encoders and column.kind == "untyped"
    }
    columns = list(table.columns)
    for index, encoder in converted.items():
        is_empty = encoder.missing_count == encoder.row_count
        columns[index] = replace(
            columns[index], kind="date" if encoder.is_date else "numeric", is_empty=is_empty
        )

    def read_batches(floats: FloatColumns) -> Iterator[Batch]:
        for cells, lines in table.read_batches(lambda: {*floats()} - converted.keys()):
            cells = list(cells)
            for index, encoder in converted.items():
                values = encoder.encode_cells(cells[index], lines)
                if encoder.is_date:
                    microseconds = pa.array(np.round(values * 1e6), from_pandas=True)
                    cells[index] = microseconds.cast(pa.int64(), safe=False).cast(pa.timestamp("us"))
                else:
                    cells[index] = pa.array(values, from_pandas=True)
            yield Batch(cells, lines)

    result = replace(table, columns=columns)  # it shares the lists of notes and of footer rows
    result.read_batches = read_batches
    return result
