"""The auditor's page. tests/tests/audit_page.rs makes it, and runs this in its folder."""

import unittest
from pathlib import Path

from browser import NARROW, WIDE, BrowserTest
from playwright.sync_api import Page, expect

# The width of an A4 sheet within the usual margins.
PAPER = 718


class AuditPage(BrowserTest):
    def open(self, width: int) -> Page:
        return self.visit(Path("again.html").resolve().as_uri(), width)

    def test_no_column_is_out_of_sight_on_a_phone_a_desk_or_paper(self) -> None:
        for width in NARROW, WIDE, PAPER:
            page = self.open(width)
            page.emulate_media(media="print" if width == PAPER else "screen")
            self.assert_fits(page)
            hidden = "all => all.map(it => it.scrollWidth - it.clientWidth)"
            self.assertEqual(set(page.locator(".scroll").evaluate_all(hidden)), {0})

    def test_the_contents_lead_to_a_chapter_where_markup_is_text(self) -> None:
        page = self.open(WIDE)
        link = page.get_by_role("link", name="Approvals")
        self.tab_to(link)
        link.press("Enter")
        expect(page.get_by_role("heading", name="Approvals")).to_be_in_viewport()
        expect(page.locator(":target")).to_contain_text("<script>alert(1)</script>")


if __name__ == "__main__":
    unittest.main()
