"""Real headless Chromium, driven by Playwright."""

import os
import re
import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from harness import PATIENCE, need, until

expect.set_options(timeout=1000 * PATIENCE)


@contextmanager
def chromium(audible=False):
    names = (os.environ.get("ACORNS_CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    path = next(filter(None, map(shutil.which, names)), None)
    need(path, "Chromium")
    with sync_playwright() as playwright:
        options = {"args": ["--disable-gpu", "--disable-quic"], "ignore_default_args": ["--mute-audio"] * audible}
        browser = playwright.chromium.launch(executable_path=path, **options)
        yield browser
        browser.close()


def page_address(program):
    """The address that a `Background` program printed."""
    return until(lambda: re.search(r"http://127\.0\.0\.1:\S+", "\n".join(program.log)), "the page's address")[0]
