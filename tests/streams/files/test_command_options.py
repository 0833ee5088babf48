"""Each remedy that a message names can be typed on the command line."""

import re
import shlex

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from skewstream.cli import app
from skewstream.streams.files import File

ROWS = [f"{row * 0.37 % 5:.2f},{row % 7},{'ab'[row % 3 == 0]}\n" for row in range(40)]
TEXT = "size,doors,class\n" + "".join(ROWS)


@pytest.mark.parametrize("name", ["run", "describe", "recommend"])
def test_every_file_parameter_is_an_option(name):
    options = {parameter.name for parameter in get_command(app).commands[name].params}
    assert File.get_parameters().keys() - options == {"path"}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (TEXT + "it's $5,1,a\n" + ROWS[0], "Rows: 42"),
        ("1.5,3,batch\n" + "".join(ROWS), "Target: batch"),
        ("day,class\n01/02/2024,a\n03/04/2024,b\n", "1 numeric"),
        ("size;class\n1.234;a\n950;b\n", "1 numeric"),
        (TEXT + "9.5,1,c\n", "Rows: 41"),
        (
            "row id," + TEXT.partition("\n")[0] + "\n" + "".join(f"{n},{row}" for n, row in enumerate(ROWS)),
            "3 numeric",
        ),
    ],
    ids=["missing", "header", "day-first", "decimal", "nominal", "keep"],
)
def test_suggested_option_is_accepted(read_content, text, expected):
    arguments = ["describe", str(read_content(text).location)]
    first = CliRunner().invoke(app, arguments)
    remedy = re.search(r"\((--.*?)\)", str(first.exception or first.output))[1]
    second = CliRunner().invoke(app, arguments + shlex.split(remedy))
    assert expected not in first.output
    assert second.exception is None
    assert expected in second.output
