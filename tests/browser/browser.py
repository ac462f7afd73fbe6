"""What the tests of any page share: the system's Chromium, headless, and a watch on each page."""

import shutil
import unittest
from typing import ClassVar

from playwright.sync_api import (
    Browser,
    ConsoleMessage,
    Locator,
    Page,
    Request,
    sync_playwright,
)

NAMES = ["chromium", "chromium-browser", "google-chrome"]
FLAGS = ["--disable-gpu", "--disable-quic"]
WIDE, NARROW = 1200, 360


class BrowserTest(unittest.TestCase):
    """A test fails if its page logs an error, opens a dialog or makes a request of its own."""

    browser: ClassVar[Browser]

    @classmethod
    def setUpClass(cls) -> None:
        program = next(filter(None, map(shutil.which, NAMES)), None)
        if program is None:
            raise RuntimeError(f"none of {NAMES} is on PATH")
        playwright = cls.enterClassContext(sync_playwright())
        cls.browser = playwright.chromium.launch(executable_path=program, args=FLAGS)
        cls.addClassCleanup(cls.browser.close)

    def visit(
        self,
        url: str,
        width: int = WIDE,
        scripts: bool = True,
        within: str | None = None,
        may_log: str | None = None,
    ) -> Page:
        """The page may ask for addresses that start with `within`, and log what holds `may_log`."""
        page = self.browser.new_page(
            viewport={"width": width, "height": 800}, java_script_enabled=scripts
        )
        complaints: list[str] = []
        requests: set[str] = set()

        def note_message(message: ConsoleMessage) -> None:
            if not (may_log and may_log in message.text):
                complaints.append(message.text)

        def note_request(request: Request) -> None:
            if not (within and request.url.startswith(within)):
                requests.add(request.url.partition("#")[0])

        page.on("console", note_message)
        page.on("pageerror", lambda error: complaints.append(error.message))
        page.on("dialog", lambda dialog: complaints.append(dialog.message))
        page.on("request", note_request)
        self.addCleanup(self.assertEqual, complaints, [])
        self.addCleanup(
            self.assertEqual, requests, set() if within else {url.partition("#")[0]}
        )
        self.addCleanup(page.close)
        page.goto(url)
        return page

    def tab_to(self, target: Locator) -> None:
        """Presses Tab until `target` has the focus, which must then show."""
        for _ in range(100):
            target.page.keyboard.press("Tab")
            if target.evaluate("it => it === document.activeElement"):
                outline = target.evaluate("it => getComputedStyle(it).outlineStyle")
                self.assertNotEqual(outline, "none")
                return
        self.fail(f"Tab does not reach {target}")

    def assert_fits(self, page: Page) -> None:
        """The page does not scroll sideways."""
        root = page.locator("html")
        self.assertEqual(root.evaluate("it => it.scrollWidth - it.clientWidth"), 0)
