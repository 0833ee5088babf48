"""The signatures and `Args:` sections that `Component` generates from parameter declarations."""

import inspect
import pydoc
from typing import Annotated, Literal

import cloudpickle
import pytest
from pydantic import Field

from platform_core import Learner, component
from platform_core.fingerprints.digests import compute_fingerprint
from platform_core.registry import get_default_registry
from platform_core.storage.cached_stream import CachedStream


class Documented(Learner):
    """A summary line.

    Details.

    Example:
        >>> Documented(size=1).size
        1
    """

    size: Annotated[int, Field(ge=1, description="Number of members.")]
    decay: Annotated[float, Field(gt=0, le=1, description="Fading factor.")] = 0.9
    mode: Literal["hard", "soft"] = "soft"


def test_signature_has_each_parameter_with_its_type_and_default():
    expected = "(*, size: int, decay: float = 0.9, mode: Literal['hard', 'soft'] = 'soft')"
    assert str(inspect.signature(Documented)) == expected


def test_args_section_precedes_the_example():
    assert inspect.getdoc(Documented).splitlines() == [
        *("A summary line.", "", "Details.", "", "Args:"),
        "    size (int, >= 1): Number of members. Required.",
        "    decay (float, > 0, <= 1): Fading factor. Default: `0.9`.",
        '    mode (hard | soft): Default: `"soft"`.',
        *("", "Example:", "    >>> Documented(size=1).size", "    1"),
    ]
    assert Documented(size=1).__doc__ == Documented.__doc__
    assert Documented.get_summary() == "A summary line."
    assert "Args:" not in Documented.get_docstring()


def test_subclass_without_docstring_documents_inherited_parameters():
    class Subclass(Documented):
        decay = 0.5

    assert Subclass.get_summary() == ""
    assert "Fading factor. Default: `0.5`." in Subclass.__doc__
    assert inspect.signature(Subclass).parameters["decay"].default == 0.5


def test_custom_constructor_keeps_its_signature():
    assert list(inspect.signature(CachedStream).parameters)[:2] == ["source", "key"]


def test_help_shows_every_parameter_of_every_registered_component():
    for entry in get_default_registry().iter_entries():
        parameters = entry.component.get_parameters()
        assert list(inspect.signature(entry.component).parameters) == list(parameters)
        assert all(f"\n    {name} (" in entry.component.__doc__ for name in parameters)
    text = pydoc.plain(pydoc.render_doc(Documented))
    assert "decay: float = 0.9" in text
    assert "decay (float, > 0, <= 1): Fading factor." in text


def test_class_definition_builds_no_validation_model(monkeypatch):
    monkeypatch.setattr(component, "create_model", lambda *args, **kwargs: pytest.fail("built eagerly"))
    assert type("Lazy", (Documented,), {"__doc__": "Lazy."}).get_summary() == "Lazy."


def test_docstring_is_excluded_from_the_fingerprint_and_pickled_as_text():
    first, second = (type("Local", (Documented,), {"__doc__": text}) for text in ("First.", "Second."))
    assert compute_fingerprint(first) == compute_fingerprint(second)
    payload = cloudpickle.dumps(first)
    assert b"First." in payload
    assert b"_GeneratedDocstring" not in payload
