"""Starting Streamlit so that nothing reaches it from outside, and it reaches for nothing."""

import os
import socket
import sys
import threading
import time
import webbrowser
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TextIO
from unittest.mock import patch

SCRIPT = Path(__file__).with_name("streamlit_app.py")
LOOPBACK, USUAL_PORT = "127.0.0.1", 8501
OPTIONS = {
    "server.address": LOOPBACK,
    # Otherwise a web page could point a name of its own at this address.
    "server.allowedHosts": [LOOPBACK, "localhost"],
    # A headless server asks for no email, and leaves the user's home folder alone.
    "server.headless": True,
    "server.fileWatcherType": "none",
    "browser.gatherUsageStats": False,
    "client.allowedOrigins": [],
    "client.showErrorLinks": False,
    "client.toolbarMode": "minimal",
    "global.developmentMode": False,
    "logger.hideWelcomeMessage": True,
    "logger.level": "warning",
    "runner.magicEnabled": False,
    "theme.base": "light",
    "theme.primaryColor": "#1f6fb2",
}


@contextmanager
def confined() -> Iterator[None]:
    """For what no option turns off. If Streamlit renames one of these, the app will not start."""
    from streamlit import config, net_util

    environment = {k: v for k, v in os.environ.items() if not k.startswith("STREAMLIT_")}
    with (
        # Settings meant for other apps can fetch a theme or a font, or open the server to others.
        patch.object(config, "get_config_files", lambda _: []),
        patch.dict(os.environ, environment, clear=True),
        # Streamlit looks these up, on the internet, to vet a request from an unknown origin.
        patch.object(net_util, "get_external_ip", lambda: None),
        patch.object(net_util, "get_internal_ip", lambda: None),
    ):
        yield


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def _free_port(wanted: int | None) -> int:
    for port in (USUAL_PORT, 0) if wanted is None else (wanted,):
        try:
            with socket.create_server((LOOPBACK, port)) as trial:
                return trial.getsockname()[1]
        except (OSError, OverflowError):
            continue
    raise ValueError(f"Cannot listen on port {wanted}. Choose another, or leave out --port.")


def _announce(port: int, opens_browser: bool, stdout: TextIO) -> None:
    while not _is_listening(port):
        time.sleep(0.05)
    url = f"http://{LOOPBACK}:{port}"
    print(f"The app is at {url} (Ctrl+C stops it).", file=stdout, flush=True)
    if opens_browser:
        webbrowser.open(url)


def run(arguments: Namespace) -> int:
    if find_spec("streamlit") is None:
        raise ValueError(
            "The app needs Streamlit. Install it with: pip install 'proximal-jax[app]'"
        )
    port = _free_port(arguments.port)
    options: dict[str, Any] = OPTIONS | {"server.port": port}
    with confined():
        from streamlit.web import bootstrap

        bootstrap.load_config_options(options)
        announcement = (port, arguments.browser, sys.stdout)
        threading.Thread(target=_announce, args=announcement, daemon=True).start()
        # Streamlit prints before it stops, and would never stop once stdout's reader had left.
        with redirect_stdout(sys.stderr):
            bootstrap.run(str(SCRIPT), False, [], options)
    return 0
