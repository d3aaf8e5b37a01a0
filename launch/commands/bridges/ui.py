"""Serves the page."""

import os
import sys
import threading
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from acorns.agent.brain.database import write_atomically
from acorns.launch import link
from acorns.launch.commands import need_extra
from acorns.launch.terminal import note
from acorns.nodes.runtime.options import Options
from acorns.protocols.address import Address, private_folder
from acorns.protocols.bus import Bus


@contextmanager
def page(arguments: Namespace, options: Options, wait: bool = False) -> Iterator[None]:
    """Serves the page meanwhile, if `--ui` asks for it. With `wait`, a replay begins once a browser is watching."""
    if not arguments.ui:
        yield
        return
    need_extra("ui", "aiohttp")
    from acorns.nodes.page.feed import NAME
    from acorns.nodes.page.routes import Page
    from acorns.nodes.page.web import serving

    if wait and not arguments.wait_for:
        arguments.wait_for = NAME
    address = Address.of(options.brain, options.bus, options.keys)
    with serving(Page(address).app, arguments.port) as url, shown(url, address.folder, not arguments.no_browser):
        yield


@contextmanager
def shown(url: str, folder: Path, browse: bool) -> Iterator[None]:
    """Prints a page's address, and opens it if there is a desktop and someone at the terminal."""
    import html  # not above: an agent with no page would hold them for good
    import webbrowser

    # The browser gets this file and not the address: other users can read a command line, and so the token.
    door = private_folder(folder) / "page.html"
    text = f'<!doctype html><title>acorns</title><meta http-equiv="refresh" content="0;url={html.escape(url)}">'
    write_atomically(door, text.encode(), durable=False)
    note(f"The page is at {url}")
    desktop = sys.platform != "linux" or os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")
    if browse and desktop and sys.stderr.isatty():
        threading.Thread(target=webbrowser.open, args=(door.as_uri(),), daemon=True).start()
    try:
        yield
    finally:
        with suppress(OSError):
            if door.read_text() == text:  # and not that of a later page
                door.unlink()


def ui(arguments: Namespace) -> None:
    arguments.ui = True
    options = Options(str(link.brain_folder(arguments)), arguments.bus, arguments.keys and str(arguments.keys))
    Bus(Address.of(options.brain, options.bus, options.keys), "ui").close()  # says so now if keys are missing
    with suppress(KeyboardInterrupt), page(arguments, options):
        if not link.agent_runs(arguments):
            note("No agent is running on this brain yet; `acorns run` starts one.")
        while True:
            time.sleep(3600)
