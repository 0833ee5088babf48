"""Extracts the code blocks of a documentation page."""

import re
import textwrap

CODE_BLOCK_PATTERN = re.compile(r"^(?: *<!-- (.*?) -->\n+)? *```(\w*).*\n((?:.*\n)*?) *```$", re.MULTILINE)


def read_page(page):
    """Return the Python code of `page` at its original line numbers, and the files that the page defines."""
    text = page.read_text(encoding="utf-8")
    code = ""
    files = {}
    for block in CODE_BLOCK_PATTERN.finditer(text):
        marker = block[1] or ""
        language = block[2]
        body = textwrap.dedent(block[3])
        if marker.startswith("file: "):
            files[marker.removeprefix("file: ")] = body
        elif language == "python" and not marker.startswith("not run"):
            code += "\n" * (text.count("\n", 0, block.start(3)) - code.count("\n")) + body
    return code, files
