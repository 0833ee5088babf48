"""Missing-value tokens and text normalisation. Served models share them, so pyarrow is not imported."""

import re
import unicodedata
from collections.abc import Collection

BLANKS = frozenset({"", "?"})
"""Missing in any untyped column."""
NA_TOKENS = frozenset({"NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "<NA>", "<null>", "\\N"})
"""Missing in any untyped feature. Letter case matters: Na is sodium."""
NUMERIC_NAS = BLANKS | {word.lower() for word in NA_TOKENS}
NUMERIC_NAS |= {"none", "nil", "missing", "n.a.", "nat", "-", "--", "–", "—", "."}
NUMERIC_NAS |= {"#div/0!", "#value!", "#num!", "#ref!", "#null!", "#nv"}
"""Missing among numbers or dates, in any letter case."""
_FORMULA_START = re.compile(r"'*(\s*[=+\-@]|[\t\r])")
"""The start of text that a spreadsheet would run as a formula. CSV output escapes it with an apostrophe."""
MAX_CODES = 20
"""A column with more distinct numbers than this holds measurements rather than codes."""
SPACE_PATTERN = "[ \u00a0\u202f\u2009]"


def find_variants(names: Collection[str]) -> tuple[str, str] | None:
    """Return two names that differ only in case, width or a final period, except codes like aa and Aa."""
    seen: dict[str, str] = {}
    for name in names:
        folded = unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
        if len(set(folded)) >= min(2, len(folded)) and seen.setdefault(folded, name) != name:
            return seen[folded], name
    return None


def escape_formula(text: str) -> str:
    is_formula = _FORMULA_START.match(text) and not re.fullmatch(r"[+-]?\d+(\.\d+)?", text)
    return f"'{text}" if is_formula else text


def normalize_text(text: str) -> str:
    """Strip whitespace, normalise spaces and accents, and remove a formula's escaping apostrophe."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", re.sub(SPACE_PATTERN, " ", text))
    text = text.strip()
    return text[1:] if text.startswith("'") and _FORMULA_START.match(text) else text
