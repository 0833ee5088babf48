"""Bold marks stay on the best values when a table is edited, and saving never damages an existing file."""

import logging
import re
import resource

import pandas as pd
import pytest

import skewstream as ss
from platform_core import DataError, SkewstreamError
from platform_core.errors import describe_error
from support.reports import make_kappa_results

KAPPAS = {"s": {"a": 0.91, "b": 0.52, "c": 0.13}, "t": {"a": 0.24, "b": 0.35, "c": 0.46}}


def find_bold_values(table):
    latex_values = re.findall(r"\\textbf\{(.*?)\}", ss.to_bytes(table, "tex").decode())
    assert re.findall("<b>(.*?)</b>", table._repr_html_()) == latex_values
    return sorted(latex_values)


def assign_columns(table):
    table.columns = table.columns[::-1]
    return table


EDITS = [
    lambda table: table.rename(columns={"a": "Ours", "stream": "Data set", "kappa": "K"}),
    lambda table: table.rename(columns={"a": "b", "b": "a", "kappa": "mean_rank", "mean_rank": "kappa"}),
    lambda table: table.rename(columns=str.upper).round(3).add_prefix("x_"),
    lambda table: table.set_axis(range(table.shape[1]), axis=1),
    lambda table: table.rename(index=str),
    lambda table: table.iloc[::-1, ::-1],
    lambda table: table.set_index("stream") if "stream" in table else table.reset_index(),
    assign_columns,
]


@pytest.mark.parametrize("edit", EDITS)
@pytest.mark.parametrize("reporter", ["score_table", "summary", "mean_rank"])
def test_renaming_and_reordering_keep_the_bold_values(reporter, edit):
    table = make_kappa_results(KAPPAS).report(reporter)
    expected = find_bold_values(table)
    assert expected
    assert find_bold_values(edit(table.copy())) == expected == find_bold_values(table)


def test_rows_of_different_streams_never_compete():
    table = make_kappa_results(KAPPAS).report("summary")
    assert find_bold_values(table[["learner", "kappa"]]) == []
    assert find_bold_values(table[table["stream"] == "t"][["learner", "kappa"]]) == ["0.460"]


def test_saving_to_a_full_disk_keeps_the_existing_file(tmp_path):
    path = ss.save(pd.DataFrame({"a": [1]}), tmp_path / "table.csv")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(SkewstreamError, match="Cannot write"):
            ss.save(pd.DataFrame({"a": range(5000)}), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "a\n1\n"


def test_saving_follows_a_symbolic_link_and_keeps_permissions(tmp_path):
    target = tmp_path / "target.csv"
    target.touch(0o600)
    (tmp_path / "link.csv").symlink_to(target)
    assert ss.save(pd.DataFrame({"a": [1]}), tmp_path / "link.csv").is_symlink()
    assert target.read_text() == "a\n1\n"
    assert target.stat().st_mode & 0o777 == 0o600


def test_a_read_only_file_is_not_replaced(tmp_path):
    (tmp_path / "table.csv").touch(0o444)
    with pytest.raises(SkewstreamError, match="Permission denied"):
        ss.save(pd.DataFrame({"a": [1]}), tmp_path / "table.csv")


def test_control_characters_in_names_are_escaped(caplog):
    name = "x\x1b[31m\x9b"
    logging.getLogger("skewstream").warning("%s", name)
    table = make_kappa_results({name: {name: 0.5}}).report("score_table")
    for text in (caplog.messages[0], str(DataError(name)), describe_error(OSError(name)), repr(table)):
        assert r"x\x1b[31m\x9b" in text
        assert "\x1b" not in text
