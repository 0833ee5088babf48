"""Multi-row headers and repeated headers."""

import random

import numpy as np
import pandas as pd
import pytest

import skewstream as ss
from platform_core import DataError, SpecError

_rng = random.Random(3)
TEXT_ROWS = [
    f"{_rng.choice('rgb')},{_rng.choice(['big', 'small'])},{'no' if n % 4 else 'yes'}\n" for n in range(300)
]
NUMERIC_ROWS = [f"{n * 0.37:.2f},{n / 8},{n % 7}.5,{n % 3}\n" for n in range(300)]


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("lengths", [(3, 3), (8, 8, 8), (30, 5), (250, 50)])
@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("colour,size,kind\n", TEXT_ROWS),
        ("r,size,class\n", TEXT_ROWS),
        ("a,b,c,kind\n", NUMERIC_ROWS),
        ("400,410,420,kind\n", NUMERIC_ROWS),
        ("0,1,2,3\n", NUMERIC_ROWS),
    ],
    ids=["words", "a name that is a category", "numbers", "numeric names", "range names"],
)
def test_concatenated_files_equal_a_single_file(read_content, header, rows, lengths):
    ends = np.cumsum(lengths)
    joined = read_content(
        "".join(header + "".join(rows[end - n : end]) for n, end in zip(lengths, ends, strict=True))
    )
    assert joined.to_frame().equals(read_content(header + "".join(rows[: ends[-1]]), header=True).to_frame())
    assert any("header is repeated" in note for note in joined.notes())


@pytest.mark.parametrize(
    ("text", "options", "n_rows"),
    [
        ("a,x\nb,y\nb,y\n" * 10, {}, 30),
        ("1.5,2,1,rare\n" * 2 + "".join(NUMERIC_ROWS).replace("\n", "a\n"), {"header": False}, 302),
        ("0,1,2,3\n3,1,0,3\n0,2,2,1\n" * 10, {}, 30),
        ("0,1,2,3\n3,1,0,3\n0,2,2,1\n" * 10, {"header": True}, 29),
    ],
)
def test_rows_of_data_that_equal_the_first_are_kept(read_content, text, options, n_rows):
    assert read_content(text, **options).n_rows == n_rows


@pytest.mark.parametrize("suffix", [".csv", ".xlsx"])
@pytest.mark.parametrize("index", [None, "id"])
def test_pandas_multiindex_header(tmp_path, suffix, index):
    rows = [[n / 4, n * 1.5, "ab"[n % 3 == 0]] for n in range(30)]
    frame = pd.DataFrame(
        rows, columns=pd.MultiIndex.from_arrays([["size", "size", "y"], ["low", "high", "kind"]])
    )
    frame = frame.rename_axis(index)
    (frame.to_csv if suffix == ".csv" else frame.to_excel)(tmp_path / f"t{suffix}")
    actual = ss.stream(tmp_path / f"t{suffix}", drop=0).to_frame()
    assert (list(actual), actual.to_numpy().tolist()) == (["low", "high", "kind"], rows)


def test_header_rows_are_joined_if_none_has_distinct_names(read_content):
    stream = read_content("p,p,q,kind\nmean,max,max,\n" + "".join(NUMERIC_ROWS))
    assert stream.columns == ["p mean", "p max", "q max", "kind"]


def test_ambiguous_second_row_requires_header_rows(read_content):
    text = "colour,size,kind\ntext,name,label\n" + "".join(TEXT_ROWS)
    with pytest.raises(DataError, match=r"line 2 shares no value .* header_rows=2 .* header_rows=1"):
        read_content(text).to_frame()
    assert read_content(text, header_rows=2).class_counts == {"no": 225, "yes": 75}
    assert read_content(text, header_rows=1).class_counts == {"label": 1, "yes": 75, "no": 225}


def test_the_row_numbers_of_r_have_no_name(read_content):
    rows = (f'"{n}" {n * 0.37:.2f} "{"ab"[n % 3 == 0]}"\n' for n in range(1, 31))
    assert read_content('"size" "kind"\n' + "".join(rows)).columns == ["x1", "size", "kind"]


def test_integer_header_argument_is_rejected(read_content):
    with pytest.raises(SpecError, match="header should be a valid boolean"):
        read_content("".join(TEXT_ROWS), header=0)
