"""Optional imports of other libraries that Skewstream's own processes skip."""

import sys


def block_iri_validator() -> None:
    """Stop jsonschema from importing its optional validator of IRIs, which builds a parser for over a second.

    Altair and Jupyter import jsonschema. Do not call this in a user's process, which may validate IRIs.
    """
    sys.modules.setdefault("rfc3987_syntax", None)  # type: ignore[arg-type]
