"""Serve the Studio as a standalone page through Voila, on loopback only and with token authentication.

All pages attach to one kernel, which holds the form and the running study until the server stops.
"""

import asyncio
import os
import secrets
import tempfile
import threading
import webbrowser
from http import HTTPStatus
from pathlib import Path
from typing import Any

import nbformat
from jupyter_server import DEFAULT_STATIC_FILES_PATH
from jupyter_server.base.handlers import APIHandler
from jupyter_server.services.kernels.kernelmanager import AsyncMappingKernelManager
from markupsafe import Markup
from tornado.web import authenticated
from traitlets.config import Config
from voila.app import Voila

_JUPYTER_FILES = Path(__file__).parent / "jupyter"


class SharedKernelManager(AsyncMappingKernelManager):
    """Gives every page the same kernel, and replaces it only after it has exited."""

    def __init__(self, **traits: Any) -> None:
        super().__init__(**traits)
        self._start_lock = asyncio.Lock()

    async def start_kernel(self, **options: Any) -> str:
        async with self._start_lock:
            for kernel_id in self.list_kernel_ids():
                if await self.is_kernel_alive(kernel_id):
                    return str(kernel_id)
                await self.shutdown_kernel(kernel_id, now=True)
            return str(await super().start_kernel(**options))

    async def is_kernel_alive(self, kernel_id: str) -> bool:
        return kernel_id in self and await self.get_kernel(kernel_id).is_alive()


class KernelStatusHandler(APIHandler):
    """Tells a page whether its kernel is alive."""

    @authenticated
    async def get(self, kernel_id: str) -> None:
        _ = self.xsrf_token  # sets the cookie without which Voila's request on closing logs an error
        is_alive = await self.kernel_manager.is_kernel_alive(kernel_id)
        self.set_status(HTTPStatus.NO_CONTENT if is_alive else HTTPStatus.GONE)


class PageCloseHandler(APIHandler):
    """Ignores the request to shut the kernel down, which Voila sends when a page closes."""

    @authenticated
    def post(self) -> None:
        self.set_status(HTTPStatus.NO_CONTENT)


def serve_studio(toml: str | None, store: Path, port: int, dark: bool, open_browser: bool) -> None:
    """Serve the Studio until interrupted. `toml` is the experiment that fills the form, if any."""
    paths = [str(_JUPYTER_FILES), os.environ.get("JUPYTER_PATH")]
    os.environ["JUPYTER_PATH"] = os.pathsep.join(filter(None, paths))
    token = secrets.token_urlsafe(32)
    # Voila serves files from the notebook's directory, so it must not be the working directory.
    with tempfile.TemporaryDirectory(prefix="skewstream-studio-") as directory:
        notebook = Path(directory) / "Skewstream Studio.ipynb"
        notebook.write_text(_create_notebook(toml, store), encoding="utf-8")

        class StudioServer(Voila):
            def load_config_file(self, *_: object, **__: object) -> None:
                """Ignore configuration files, so that no voila.json can expose the server."""

            def init_handlers(self) -> list[Any]:
                return [
                    ("/voila/api/shutdown/.*", PageCloseHandler),
                    ("/studio/kernels/(.*)", KernelStatusHandler),
                    *super().init_handlers(),
                ]

            def launch_browser(self) -> None:
                """Print the URL and open it. Voila calls this after it has bound the port."""
                url = f"{self.connection_url}?token={token}"
                print(f"The Studio is at {url}\nPress Ctrl-C to stop it.", flush=True)
                if open_browser:
                    _open_browser(url, Path(directory))

        config = Config()
        config.Voila.update(ip="127.0.0.1", port=port, token=token, open_browser=True, log_level="ERROR")
        # Without this, rejecting a tab that has an expired token prints a traceback.
        config.Voila.tornado_settings = {"static_path": DEFAULT_STATIC_FILES_PATH}
        config.VoilaConfiguration.update(
            template="skewstream",
            theme="dark" if dark else "light",
            multi_kernel_manager_class=SharedKernelManager,
        )
        # A page reads the widgets' state when it attaches. A buffer would grow for as long as a study runs.
        config.MappingKernelManager.buffer_offline_messages = False
        config.ZMQChannelsWebsocketConnection.limit_rate = False  # a dropped message leaves a widget stale
        config.KernelManager.autorestart = False  # a restarted kernel would have no widgets
        StudioServer.launch_instance([str(notebook)], config=config)


def _create_notebook(toml: str | None, store: Path) -> str:
    code = (
        "from platform_core.utils.slow_imports import block_iri_validator\n"
        "block_iri_validator()\n"
        "from skewstream.studio.standalone import get_shared_studio\n"
        f"get_shared_studio({toml!r}, {str(store)!r}, {str(Path.cwd())!r})"
    )
    kernel = {"name": "skewstream-studio", "display_name": "Skewstream Studio", "language": "python"}
    cells = [nbformat.v4.new_code_cell(code)]
    return str(nbformat.writes(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel})))


def _open_browser(url: str, private_directory: Path) -> None:
    """Open `url` through a redirect file, because other users can read a browser's command line."""
    redirect = private_directory / "open.html"
    redirect.write_text(Markup('<meta http-equiv="refresh" content="0;url={}">').format(url))
    threading.Thread(target=webbrowser.open, args=(redirect.as_uri(),), daemon=True).start()
