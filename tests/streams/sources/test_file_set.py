"""A directory, glob pattern or list of files as one stream."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import skewstream as ss
from platform_core import DataError
from skewstream.cli import app
from support.in_process import run_in_process

OPTIONS = {"target": "fraud", "time_column": "at", "cost_column": "amount"}
WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True, date_format="iso"),
}


def write_days(log, formats, boundaries=(0, 100, 101, 101, 170, 240)):
    """Write the files day8 to day12, of which one has a single row and one none. Columns are rotated."""
    Path("daily").mkdir()
    paths = []
    for index, start in enumerate(boundaries[:-1]):
        suffix = formats[index % len(formats)]
        paths.append(f"daily/day{8 + index}.{suffix}")
        WRITERS[suffix](log.iloc[start : boundaries[index + 1]][np.roll(log.columns, index)], paths[-1])
    return paths


@pytest.mark.parametrize("formats", [["csv"], ["parquet"], ["jsonl"], list(WRITERS)], ids="+".join)
def test_files_equal_their_concatenation(log, assert_same_rows, formats):
    write_days(log, formats)
    for name in ("README.md", "_SUCCESS", ".hidden"):
        Path("daily", name).write_text("not data")
    assert_same_rows(ss.stream("daily", **OPTIONS), ss.stream(log, **OPTIONS))


def test_all_ways_to_name_the_files_agree(log):
    paths = write_days(log, ["csv"])
    Path("daily/.checkpoints").mkdir()
    WRITERS["csv"](log, "daily/.checkpoints/day8.csv")
    sources = [
        "daily",
        "**/*.csv",
        "daily/*.csv",
        Path("daily").absolute() / "*",
        paths,
        tuple(map(Path, paths)),
    ]
    sources += [Path("daily").glob("*.csv"), f"file(path={paths})", ["daily/day?.csv", "daily/day1?.csv"]]
    assert len({ss.stream(source).fingerprint() for source in sources}) == 1
    assert ss.stream("daily", target="fraud").to_frame()["amount"].tolist() == log["amount"].tolist()
    assert ss.stream(paths).label == "daily/day8.csv and 4 more"


def test_files_in_reverse_order_are_sorted_by_time(log, assert_same_rows):
    paths = write_days(log, ["csv"])[::-1]
    WRITERS["csv"](log[170:], paths[0])
    assert_same_rows(ss.stream(paths, **OPTIONS), ss.stream(log, **OPTIONS))


def test_identity_follows_an_added_file(log):
    write_days(log, ["parquet"])
    stream = ss.stream("daily", **OPTIONS)
    before = stream.fingerprint()
    log[:10].to_parquet("daily/day13.parquet")
    assert stream.fingerprint() != before
    assert stream.n_rows == 250


@pytest.mark.parametrize(
    ("suffix", "location"), [("csv", "line 12"), ("parquet", "row 11"), ("jsonl", "line 11")]
)
@pytest.mark.parametrize("column", ["at", "amount"])
def test_error_names_file_row_and_column(log, suffix, location, column):
    paths = write_days(log, [suffix])
    day = log[170:].astype({column: str})
    day.loc[180, column] = "oops"
    WRITERS[suffix](day, paths[-1])
    with pytest.raises(DataError, match=f"day12.{suffix}, {location}, column '{column}': 'oops'"):
        _ = ss.stream("daily", target="fraud", time_column="at").schema


def test_absent_column_is_refused_unless_dropped(log):
    paths = write_days(log, ["csv"])
    WRITERS["csv"](log[170:].drop(columns="merchant"), paths[-1])
    with pytest.raises(DataError, match=r"day12\.csv has no column 'merchant'.*--drop merchant"):
        _ = ss.stream("daily", **OPTIONS).schema
    assert ss.stream("daily", drop="merchant", **OPTIONS).n_rows == 240


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"2024-02-01,1.5,m1,web,0\n", "single row"),
        (gzip.compress(b"at,amount\n" * 99)[:-9], "cannot be read"),
        (b"PAR1 truncated", "cannot be read as Parquet"),
        (b"at,amount,merchant,channel,fraud\n" + b"2024-02-01,1.5,m1,web,0\n" * 3 + b"1,2\n", "line 5 has 2"),
    ],
)
def test_damaged_file_is_named(log, content, message):
    write_days(log, ["csv"])
    Path("daily/day13.csv").write_bytes(content)
    with pytest.raises(DataError, match=rf"day13\.csv.*{message}"):
        _ = ss.stream("daily", **OPTIONS).schema


def test_invalid_listings_are_refused(log):
    paths = write_days(log, ["csv"])
    Path("empty").mkdir()
    for source, message in [
        ("daily/*.arff", "no such file"),
        ("empty", "contains no data file"),
        ([*paths, "absent.csv"], "absent.csv: there is no such file"),
        ([paths[0], "daily"], "listed more than once"),
    ]:
        with pytest.raises(DataError, match=message):
            _ = ss.stream(source).schema


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_three_thousand_merchants_remain_a_feature(dtype):
    rng = np.random.default_rng(0)
    merchants = [f"M{index:04}" for index in rng.permutation(9000) % 3000]
    log = pd.DataFrame({"merchant_id": merchants, "class": rng.integers(2, size=9000)})
    for day in range(9):
        log[day * 1000 :][:1000].astype({"merchant_id": dtype}).to_parquet(f"day{day}.parquet")
    stream = ss.stream("day*.parquet")
    assert stream.schema.cardinalities.tolist() == [3000]
    assert stream.to_frame()["merchant_id"].tolist() == merchants


def test_a_list_is_one_stream_only_in_the_stream_function(log):
    paths = write_days(log, ["csv"], boundaries=(100, 170, 240))
    sources = [f'file(path="{path}", target="fraud")' for path in paths]
    results = ss.run([*sources, ss.stream(paths, **OPTIONS)], "naive_bayes", workers=1)
    assert results.summary()["status"].tolist() == ["ok"] * 3


def test_describe_accepts_a_directory(log):
    write_days(log, ["csv"])
    assert "Rows: 240" in CliRunner().invoke(app, ["describe", "daily", "--target", "fraud"]).output


def write_parts(log, part_options):
    """Write `log` to equal parts of `daily`, with the arguments of `to_csv` for each, or None for Parquet."""
    Path("daily").mkdir()
    size = len(log) // len(part_options)
    for index, options in enumerate(part_options):
        rows = log[index * size : (index + 1) * size]
        if options is None:
            rows.to_parquet(f"daily/{index}.parquet")
        else:
            rows.to_csv(f"daily/{index}.csv", index=False, **options)


DAY_FIRST = {"date_format": "%d/%m/%Y %H:%M"}
MONTH_FIRST = {"date_format": "%m/%d/%Y %H:%M"}


@pytest.mark.parametrize(
    "part_options",
    [
        [{}, {"sep": ";", "decimal": ","}, {}],
        [{}, MONTH_FIRST, {"date_format": "%d %b %Y %H:%M"}],
        [MONTH_FIRST, DAY_FIRST | {"sep": ";", "decimal": ","}, None],
    ],
    ids=["decimals", "dates", "both_with_parquet"],
)
def test_files_may_differ_in_date_and_decimal_formats(log, assert_same_rows, part_options):
    log["at"] += pd.Timedelta("14D")
    log["opened"] = (log["at"] - pd.Timedelta("1D")).where(log.index % 7 > 0)
    write_parts(log, part_options)
    assert_same_rows(ss.stream("daily", **OPTIONS), ss.stream(log, **OPTIONS))


def test_ambiguous_dates_in_one_file_need_an_order(log, assert_same_rows):
    write_parts(log, [{}, DAY_FIRST])
    with pytest.raises(
        DataError, match=r"1\.csv, whose format differs .* line 2, column 'at'.* day_first=True"
    ):
        ss.stream("daily", **OPTIONS).notes()
    assert_same_rows(ss.stream("daily", day_first=True, **OPTIONS), ss.stream(log, **OPTIONS))


def test_default_name_omits_the_metadata_columns(log):
    write_parts(log, [{}])
    streams = [ss.stream("daily", **OPTIONS), ss.stream("daily", target="fraud", time_column="at")]
    assert streams[0].label == ss.stream("daily", target="fraud").spec
    assert ss.stream("daily", time_column="at").label == "daily"
    assert run_in_process(streams, "naive_bayes").summary()["stream"].nunique() == 2


def test_files_with_footers_survive_repeated_passes(log, assert_same_rows):
    paths = write_days(log, ["csv"], boundaries=(0, 120, 240))
    for path in map(Path, paths):
        path.write_text(path.read_text() + "\nExported by the bank\n")
    stream = ss.stream(paths, **OPTIONS)
    assert_same_rows(stream, ss.stream(log, **OPTIONS))
    assert "day8.csv: The footer from line 123" in " ".join(stream.notes())
