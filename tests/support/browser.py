"""JupyterLab in headless Chromium."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

_OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@contextmanager
def page():
    chromium = shutil.which("chromium")
    assert chromium, "chromium is missing: run `make test`"
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=_OFFLINE)
        tab = browser.new_page()
        tab.set_default_timeout(120_000)
        yield tab
        browser.close()


def run_cell(url, code):
    """What the code prints, in a new notebook."""
    with page() as tab:
        tab.goto(url)
        tab.locator('.jp-LauncherCard[data-category="Notebook"]').first.click()
        expect(tab.locator("#jp-main-statusbar")).to_contain_text("Idle", timeout=120_000)
        tab.locator(".jp-Notebook .cm-content").first.fill(code)
        tab.keyboard.press("Shift+Enter")
        return tab.locator(".jp-OutputArea-output").first.inner_text().strip()


def asks_for_token(url):
    with page() as tab:
        tab.goto(url)
        return "/login" in tab.url and tab.locator("#password_input").is_visible()
