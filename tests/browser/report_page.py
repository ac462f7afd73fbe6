"""The report's page. report/tests/report/page.rs makes the pages, and runs this in their folder."""

import json
import re
import shlex
import unittest
from pathlib import Path

from browser import NARROW, WIDE, BrowserTest
from playwright.sync_api import Locator, Page, expect


def hits(page: Page) -> Locator:
    return page.get_by_role("region", name="Hits").get_by_role("listitem")


def story(page: Page) -> Locator:
    return page.get_by_role("region", name="Calls").get_by_role("listitem")


def heading(page: Page) -> Locator:
    return page.get_by_role("heading", level=1)


def tally(page: Page) -> Locator:
    return page.locator("#tally")


def opener(page: Page, text: str = "") -> Locator:
    return hits(page).filter(has_text=text).get_by_role("link", name="session").first


def choose(page: Page, **values: str) -> None:
    for label, value in values.items():
        page.get_by_role("combobox", name=label).select_option(value)


def command(page: Page) -> list[str]:
    return shlex.split(page.locator(".command:visible").inner_text())


class ReportPage(BrowserTest):
    def open(
        self, name: str, place: str = "", width: int = WIDE, scripts: bool = True
    ) -> Page:
        url = Path(f"{name}.html").resolve().as_uri()
        return self.visit(url + place, width, scripts)

    def test_a_rule_leads_to_its_hits_and_a_hit_to_its_own_session(self) -> None:
        page = self.open("sessions")
        page.locator(".rules").get_by_role("link", name="files.wipe").click()
        expect(hits(page)).to_contain_text(["wipe posts", "wipe orders", "wipe drafts"])
        expect(tally(page)).to_have_text("3 hits, none left out.")

        opener(page, "wipe orders").click()
        expect(heading(page)).to_have_text("Session ada-1")
        rows = [
            "2 calls left out",
            *(f"2026-03-02.*step {step}.*passed → succeeded" for step in range(3, 7)),
            "step 7.*passed → failed",
            "2026-03-03.*BLOCK wipe orders.*files.wipe objects.*observed → succeeded",
            *(f"step {step}.*no outcome on record" for step in range(8, 13)),
            "3 calls left out",
            *(f"ALLOW step {step}" for step in range(16, 21)),
            "ESCALATE deploy shop.*asked → approved → succeeded",
            "deploy bank.*staged as approval a1 → denied by lead$",
        ]
        expect(story(page)).to_have_text([re.compile(row) for row in rows])
        self.assertEqual(command(page)[-2:], ["--session", "ada-1"])

        page.reload()
        expect(page.locator("[aria-current]")).to_contain_text("wipe orders")
        page.go_back()
        expect(heading(page)).to_have_text("Hits of files.wipe")
        page.go_back()
        expect(heading(page)).to_contain_text("times a week")

    def test_the_overview_links_a_rule_wherever_it_names_one(self) -> None:
        page = self.open("sessions")
        for title in ["Who would be", "Examples", "Asks that people", "By session"]:
            card = page.locator("section", has=page.get_by_role("heading", name=title))
            expect(
                card.get_by_role("link", name=re.compile(r"\w\.\w"))
            ).not_to_have_count(0)
        example = page.locator("#examples li", has_text="wipe drafts")
        example.get_by_role("link", name="Its session").click()
        expect(story(page)).to_contain_text(["wipe drafts", "wipe posts"])

    def test_filters_narrow_the_hits_and_stand_in_the_address(self) -> None:
        page = self.open("sessions")
        page.get_by_role("link", name="Browse the hits").click()
        expect(hits(page)).to_have_count(5)
        choose(page, Person="bob")
        expect(hits(page)).to_contain_text(["wipe posts", "wipe drafts"])
        choose(page, Day="2026-03-02")
        page.reload()
        expect(hits(page)).to_have_text([re.compile("wipe drafts")])
        choose(page, Project="/srv/shop")
        expect(tally(page)).to_have_text("No hits.")
        choose(page, Person="", Day="")
        expect(tally(page)).to_have_text("3 hits, none left out.")

    def test_the_keyboard_alone_goes_there_and_back(self) -> None:
        page = self.open("sessions")
        rule = page.locator(".rules").get_by_role("link", name="files.wipe")
        self.tab_to(rule)
        page.keyboard.press("Enter")
        expect(heading(page)).to_be_focused()
        person = page.get_by_role("combobox", name="Person")
        self.tab_to(person)
        page.keyboard.press("ArrowDown")
        expect(hits(page)).to_have_count(1)
        expect(person).to_be_focused()
        self.tab_to(opener(page))
        page.keyboard.press("Enter")
        expect(story(page).filter(has_text="wipe orders")).to_be_focused()
        page.keyboard.press("Escape")
        expect(opener(page, "wipe orders")).to_be_focused()
        expect(person).to_have_value("ada")
        page.keyboard.press("Escape")
        expect(rule).to_be_focused()

    def test_no_view_is_wider_than_a_narrow_screen(self) -> None:
        for name in ["sessions", "hostile", "noisy"]:
            page = self.open(name, width=NARROW)
            self.assert_fits(page)
            page.get_by_role("link", name="Browse the hits").click()
            expect(opener(page)).to_be_visible()
            self.assert_fits(page)
            opener(page).click()
            expect(page.locator("[aria-current]")).to_be_in_viewport()
            self.assert_fits(page)

    def test_without_bodies_the_chain_lines_tell_the_story(self) -> None:
        page = self.open("without-bodies", "#rule=deploy.live")
        opener(page, "asked").click()
        call = page.locator("[aria-current]")
        for part in [
            "ESCALATE",
            "body is gone",
            "deploy.live",
            "asked → approved → ran",
        ]:
            expect(call).to_contain_text(part)
        self.assertRegex(command(page)[-1], "^[0-9a-f]{32}$")

    def test_an_agents_text_stays_text(self) -> None:
        page = self.open("hostile")
        text = (
            "</script><!--<script>document.title='run'</script> \ufffd\ufffd[2J\"'><img"
        )
        page.locator(".rules").get_by_role("link", name=text).click()
        expect(tally(page)).to_have_text("1 hit, none left out.")
        for label in ["Person", "Project"]:
            page.get_by_role("combobox", name=label).select_option(index=1)
        page.reload()
        opener(page).click()
        expect(page.locator("[aria-current] code")).to_contain_text(text)
        self.assertRegex(command(page)[-1], "^[0-9a-f]{32}$")
        story(page).get_by_role("link", name="__proto__").click()
        expect(heading(page)).to_have_text("Hits of __proto__")
        expect(page.locator("img")).to_have_count(0)

    def test_a_made_up_address_puts_no_words_on_the_page(self) -> None:
        for place in ["#rule=<b>forged&person=forged&page=-9", "#log=forged&seq=%zz"]:
            page = self.open("noisy", place)
            expect(heading(page)).to_have_text(re.compile("^Hits$|not in this page"))
            self.assertNotIn("forged", page.locator("main").text_content() or "forged")

    def test_a_noisy_rule_or_person_crowds_out_nobody(self) -> None:
        page = self.open("noisy", "#rule=rare.rule")
        expect(tally(page)).to_have_text("1 hit, none left out.")
        choose(page, Rule="noisy.rule", Person="bob")
        expect(tally(page)).to_have_text("2 hits, none left out.")

    def test_what_is_left_out_is_counted_and_can_be_found(self) -> None:
        page = self.open("noisy", "#page=1")
        expect(tally(page)).to_contain_text("5,203 hits: 5,000 listed, 203 left out")
        expect(page.get_by_text("hold too: since 2026-03-02 08:00")).to_be_visible()
        page.get_by_text("Left out, by rule").click()
        expect(page.get_by_role("cell")).to_have_text(["noisy.rule", "4,999", "203"])
        flags = ["--rule", "*", "--since", "2026-03-02T08:00:00Z"]
        self.assertEqual(command(page)[3:-2], flags)

        choose(page, Rule="noisy.rule", Person="ada o'hara", Day="2026-03-03")
        expect(tally(page)).to_have_text(
            re.compile("2,600 hits: 2,49(8 listed, 102|9 listed, 101)")
        )
        flags = ["--rule", "noisy.rule", "--person", "ada o'hara"]
        flags += ["--since", "2026-03-03", "--until", "2026-03-04", "--limit", "all"]
        self.assertEqual(command(page), ["tallygate", "log", "STORE", *flags])

    def test_a_person_whose_hits_are_all_left_out_still_has_them_counted(self) -> None:
        source = Path("crowd.html").read_text()
        people = {f"p{number}" for number in range(5010)}
        unlisted = people - set(re.findall(r"by (p\d+)!", source))
        page = self.open("crowd", f"#person={min(unlisted)}")
        expect(tally(page)).to_have_text("1 hit: 0 listed, 1 left out of this page.")
        self.assertEqual(command(page)[-4:-2], ["--person", min(unlisted)])

    def test_hits_that_were_counted_without_a_day_make_its_count_a_range(self) -> None:
        source = Path("noisy.html").read_text()
        written = source.partition('"application/json">')[2].partition("</script>")[0]
        data = json.loads(written)
        rule, person, *_ = max(data["census"], key=lambda row: row[-1])
        data["census"].append([rule, person, None, None, 7])
        Path("full.html").write_text(source.replace(written, json.dumps(data)))
        page = self.open("full", "#day=2026-03-03")
        expect(tally(page)).to_contain_text("2,600 to 2,607 hits")
        choose(page, Day="")
        expect(tally(page)).to_contain_text("5,210 hits: 5,000 listed, 210 left out")

    def test_long_lists_are_drawn_a_part_at_a_time(self) -> None:
        page = self.open("noisy", "#rule=noisy.rule")
        expect(hits(page)).to_have_count(50)
        page.get_by_role("link", name="Older").click()
        expect(hits(page).first).to_contain_text("again 2549")
        opener(page).click()
        page.get_by_role("link", name="Earlier calls").click()
        expect(page.locator("[aria-current]")).to_contain_text("again 2448")
        expect(story(page)).to_have_count(203)

    def test_without_scripts_the_overview_stands_and_offers_no_link(self) -> None:
        page = self.open("sessions", scripts=False)
        expect(page.locator("#examples li")).to_have_count(5)
        expect(page.locator(".rules").first).to_contain_text("files.wipe")
        expect(page.get_by_role("link")).to_have_count(0)

    def test_a_store_without_calls_offers_no_hits(self) -> None:
        page = self.open("empty")
        expect(heading(page)).to_have_text("No calls on record yet")
        expect(page.get_by_role("link")).to_have_count(0)


if __name__ == "__main__":
    unittest.main()
