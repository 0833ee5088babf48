"""The `skewstream studio` command."""

from contextlib import chdir
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def open_studio(
    experiment: Annotated[Path | None, Argument(help="A TOML file with which to fill the form.")] = None,
    store: Annotated[Path, Option(metavar="DIR", help="The directory for results.")] = Path("runs"),
    port: Annotated[int, Option(min=1, max=65535, help="If it is in use, a nearby port is used.")] = 8866,
    dark: Annotated[bool, Option("--dark", help="Use the dark theme.")] = False,
    browser: Annotated[bool, Option(help="Open the page, as well as printing its address.")] = True,
) -> None:
    """Open the Studio in the browser. The server listens on loopback only and requires a token."""
    from skewstream.cli.experiments import read_experiment
    from skewstream.studio.server import serve_studio

    if experiment is None:
        return serve_studio(None, store, port, dark, browser)
    toml = read_experiment(experiment, {}).to_toml()
    store = store.expanduser().absolute()
    with chdir(experiment.parent):  # paths are relative to the file, as in `skewstream run`
        return serve_studio(toml, store, port, dark, browser)
