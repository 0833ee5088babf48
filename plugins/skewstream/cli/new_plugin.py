"""The `skewstream new-plugin` command."""

import keyword
import re
import shlex
from importlib.metadata import version
from pathlib import Path
from string import Template
from typing import Annotated

from typer import Argument

_TEMPLATE_DIRECTORY = Path(__file__).with_name("plugin_template")
_OUTPUT_PATHS = {
    "pyproject.toml.txt": "pyproject.toml",
    "README.md.txt": "README.md",
    "hooks.py.txt": "src/$module/__init__.py",
    "learner.py.txt": "src/$module/learner.py",
    "tests.py.txt": "tests/test_$learner.py",
}


def create_plugin(
    directory: Annotated[Path, Argument(metavar="NAME", help="The new directory; also the learner's name.")],
) -> None:
    """Create a plugin project with one learner, ready to install and test."""
    from platform_core import SpecError
    from platform_core.storage.atomic_write import replace_atomically

    substitutions = _build_substitutions(directory.name)
    if directory.exists() and (directory.is_file() or any(directory.iterdir())):
        raise SpecError(f"{directory} already exists and is not empty. Choose another name.")
    for template, target in _OUTPUT_PATHS.items():
        path = directory / Template(target).substitute(substitutions)
        path.parent.mkdir(parents=True, exist_ok=True)
        text = (_TEMPLATE_DIRECTORY / template).read_text(encoding="utf-8")
        with replace_atomically(path) as temporary_path:
            temporary_path.write_text(Template(text).substitute(substitutions), encoding="utf-8")
    print(
        f"Wrote {substitutions['distribution']}. Next:\n"
        f"  cd {shlex.quote(str(directory))}\n"
        f"  pip install -e '.[test]'\n"
        f"  skewstream check learner:{substitutions['learner']}\n"
        f"  pytest"
    )


def _build_substitutions(name: str) -> dict[str, str]:
    """Validate the plugin `name`, and return the values of the templates' placeholders."""
    from platform_core import SpecError
    from platform_core.registry import get_default_registry

    learner = re.sub(r"^skewstream_", "", name.lower().replace("-", "_"))
    if not re.fullmatch(r"[a-z][a-z0-9]*(_[a-z0-9]+)*", learner):
        raise SpecError(f"{name!r} cannot name a plugin: use a letter, then letters, digits or hyphens.")
    if keyword.iskeyword(learner) or learner in ("true", "false", "inf"):
        raise SpecError(f"{learner} is a reserved word in a spec. Choose another name.")
    if get_default_registry().has_component("learner", learner):
        plugin = get_default_registry().find_entry(learner, "learner").plugin
        raise SpecError(f"{plugin} already has a learner named {learner}. Choose another name.")
    return {
        "learner": learner,
        "class": learner.title().replace("_", "") + "Learner",
        "module": f"skewstream_{learner}",
        "distribution": f"skewstream-{learner.replace('_', '-')}",
        "version": version("skewstream"),
    }
