"""Escapes control characters, so that a name from a data file cannot send commands to a terminal."""

import logging


def escape_control_characters(text: str) -> str:
    """Replace each unprintable character of `text`, line breaks included, with its Python escape."""
    if text.isprintable():
        return text
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


def escape_lines(text: str) -> str:
    """Like `escape_control_characters`, but keep the line feeds of `text`."""
    return "\n".join(map(escape_control_characters, text.split("\n")))


def _escape_log_record(record: logging.LogRecord) -> bool:
    record.msg = escape_lines(record.getMessage())
    record.args = None
    return True


logging.getLogger("skewstream").addFilter(_escape_log_record)
