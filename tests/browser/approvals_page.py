"""The approvers' page. tests/tests/serve/page.rs runs this in the folder of its policy."""

import json
import os
import re
import shutil
import subprocess
import threading
import unittest
from collections.abc import Callable
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from subprocess import DEVNULL, PIPE
from tempfile import TemporaryDirectory
from typing import Any

from browser import NARROW, WIDE, BrowserTest
from playwright.sync_api import Locator, Page, expect

MARKUP = '</dd><img src="/seen" onerror="alert(1)"><script>alert(2)</script><a href="/seen">x</a>'
LONG_NUMBER = 12345678901234567891

# What a page of another origin tries. It has even been given the key.
FOREIGN_PAGE = """<!doctype html>
<iframe src="{service}/approvals"></iframe>
<iframe name="sink"></iframe>
<form method="post" target="sink" action="{approve}"><button>Post</button></form>
"""
FOREIGN_FETCHES = """async ([approve, list, key]) => {
  const headers = { Authorization: `Bearer ${key}` };
  const tried = await Promise.allSettled([
    fetch(list, { headers }),
    fetch(approve, { method: "POST", headers }),
    fetch(approve, { method: "POST", headers, mode: "no-cors", credentials: "include" }),
  ]);
  return tried.map((it) => it.status);
}"""

expect.set_options(timeout=30_000)


class ApprovalsPage(BrowserTest):
    def setUp(self) -> None:
        home = self.enterContext(TemporaryDirectory())
        shutil.copy("policy.toml", home)
        self.program = [os.environ["TALLYGATE_SERVE"], "--home", home]
        self.environment = {"HOME": home}
        roles = {"bot": "caller", "dana": "approver", "erin": "approver"}
        self.keys = {
            name: self.change_keys("add", name, "--role", role)["secret"]
            for name, role in roles.items()
        }
        command = [*self.program, "--listen", "127.0.0.1:0"]
        service = self.enterContext(
            subprocess.Popen(
                command, env=self.environment, stdout=DEVNULL, stderr=PIPE, text=True
            )
        )
        self.addCleanup(service.terminate)
        assert service.stderr
        self.address = re.findall(r"http://(\S+)", service.stderr.readline())[0]
        self.url = f"http://{self.address}"

    def change_keys(self, *words: str) -> Any:
        command = [*self.program, "key", *words, "--format", "json"]
        done = subprocess.run(
            command, env=self.environment, capture_output=True, check=True
        )
        return json.loads(done.stdout)

    def ask(self, who: str, path: str, body: object = None) -> Any:
        with closing(HTTPConnection(self.address)) as connection:
            method, text = ("GET", None) if body is None else ("POST", json.dumps(body))
            connection.request(
                method, path, text, {"Authorization": f"Bearer {self.keys[who]}"}
            )
            return json.load(connection.getresponse())

    def check(self, session: str = "chat-1", **arguments: object) -> Any:
        call = {"tool_name": "payment.send", "tool_input": {"amount": 300, **arguments}}
        context = {"session_id": session, "platform": {"tenant": "acme"}}
        return self.ask("bot", "/v1/check", {**call, **context})

    def serve(self, answer: Callable[[BaseHTTPRequestHandler], None]) -> str:
        """Starts another origin on loopback."""

        class Handler(BaseHTTPRequestHandler):
            do_GET = do_POST = answer

            def log_message(self, *_: Any, **__: Any) -> None:
                pass

        server = self.enterContext(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        self.addCleanup(server.shutdown)
        return f"http://127.0.0.1:{server.server_port}"

    def open_as(
        self,
        who: str,
        link: str = "/approvals",
        width: int = WIDE,
        may_log: str | None = None,
    ) -> Page:
        page = self.visit(
            self.url + link, width, within=f"{self.url}/", may_log=may_log
        )
        page.on(
            "request", lambda request: self.assertNotIn(self.keys[who], request.url)
        )
        page.get_by_label("Your approver key").fill(f" {self.keys[who]} ")
        page.keyboard.press("Enter")
        expect(page.locator("#account")).to_contain_text(f"Signed in as {who}")
        return page

    def test_two_approvers_answer_with_comments_by_keyboard_and_on_a_phone(
        self,
    ) -> None:
        self.check(payee="another")
        held = self.check(payee="shop")["approval"]
        dana = self.open_as("dana", f"/approvals#{held}")
        card = dana.get_by_role("article")
        for shown in (
            "over 200 needs a person",
            "shop",
            "acme",
            "bot",
            "0 of 2",
            "until",
        ):
            expect(card).to_contain_text(shown)
        self.tab_to(card.get_by_label("Comment"))
        dana.keyboard.type("The order is real")
        self.tab_to(button(card, "Approve"))
        dana.keyboard.press("Enter")
        expect(card).to_contain_text("1 of 2")
        expect(button(card, "Approve")).to_be_disabled()
        self.assertFalse(self.check(payee="shop")["proceed"])

        erin = self.open_as("erin", "/", NARROW)
        other, same = (
            erin.get_by_role("article").first,
            erin.get_by_label(f"Approval {held}"),
        )
        expect(same).to_contain_text("The order is real")
        self.assert_fits(erin)
        same.get_by_label("Comment").fill("Agreed")
        button(same, "Approve").click()
        button(other, "Deny").click()
        expect(other.locator(".badge")).to_have_text("Denied")
        expect(card.locator(".badge")).to_have_text("Approved")

        answers = self.ask("bot", f"/v1/approvals/{held}")["answers"]
        said = [(answer["by"], answer["comment"]) for answer in answers]
        self.assertEqual(said, [("dana", "The order is real"), ("erin", "Agreed")])
        self.assertTrue(self.check(payee="shop")["proceed"])
        expect(card.locator(".badge")).to_have_text("Approved and used")

    def test_an_agents_text_is_inert_and_cannot_disguise_itself(self) -> None:
        arguments = {
            MARKUP: [MARKUP, {"__proto__": "kept"}],
            "payee": "shop\u202e0001\u200b\r\U000e0041\u00a0",
            "memo": "\u05d0\u05d1 111 222",
            "order": LONG_NUMBER,
            "note": "x" * 5000,
            "password": "correct-horse-42",
        }
        held = self.check(MARKUP, **arguments)["approval"]
        self.ask("erin", f"/v1/approvals/{held}/approve", {"comment": MARKUP})
        page = self.open_as("dana", width=NARROW)
        card = page.get_by_role("article")
        expect(card.get_by_text(MARKUP, exact=True)).to_have_count(4)
        expect(card.locator("img, script, a")).to_have_count(0)
        marks = ["U+202E", "U+200B", "U+000D", "U+E0041", "U+00A0"]
        expect(card.locator("mark")).to_have_text(marks)
        for shown in str(LONG_NUMBER), "__proto__", "x" * 5000:
            expect(card).to_contain_text(shown)
        expect(card.locator(".gap")).to_contain_text(
            "You do not see the whole input. password"
        )
        self.assert_fits(page)

        places = card.get_by_text("111 222").evaluate("""it => [1, 5].map(start => {
          const range = new Range();
          range.setStart(it.lastChild, start);
          range.setEnd(it.lastChild, start + 3);
          return range.getBoundingClientRect().left;
        })""")
        self.assertLess(*places)

    def test_a_refresh_keeps_a_comment_and_moves_no_button(self) -> None:
        first, second, _ = (self.check(order=order)["approval"] for order in range(3))
        pages = [self.open_as("dana", width=width) for width in (WIDE, NARROW)]
        cards = [page.get_by_role("article").nth(2) for page in pages]
        for card in cards:
            card.get_by_label("Comment").fill("Half a thou")
        places = [button(card, "Approve").bounding_box() for card in cards]

        self.ask("erin", f"/v1/approvals/{first}/deny", {"comment": "No.\n" * 40})
        self.ask("erin", f"/v1/approvals/{second}/approve", {"comment": "Yes. " * 300})
        self.check(order=3)
        for page, card, place in zip(pages, cards, places, strict=True):
            statuses = [
                "Denied",
                "Waiting: 1 of 2",
                "Waiting: 0 of 2",
                "Waiting: 0 of 2",
            ]
            expect(page.locator(".badge")).to_have_text(statuses)
            expect(card.get_by_label("Comment")).to_have_value("Half a thou")
            expect(card.get_by_label("Comment")).to_be_focused()
            self.assertEqual(button(card, "Approve").bounding_box(), place)
            button(page.locator("nav"), "Clear finished").click()
            expect(page.get_by_role("article")).to_have_count(3)

    def test_a_long_list_comes_in_parts(self) -> None:
        for order in range(30):
            self.check(order=order)
        page = self.open_as("dana")
        expect(page.locator("#count")).to_have_text("25 or more waiting")
        page.get_by_role("button", name="Show more").click()
        expect(page.get_by_role("article")).to_have_count(30)

    def test_the_key_lasts_for_the_tab_until_it_is_revoked(self) -> None:
        self.check()
        page = self.open_as("dana", may_log="401")
        page.reload()
        expect(page.get_by_role("article")).to_have_count(1)
        self.assertEqual(
            (page.context.cookies(), page.evaluate("localStorage.length")), ([], 0)
        )
        self.change_keys("revoke", "dana")
        expect(page.get_by_role("alert")).to_contain_text("The service refused")
        expect(page.get_by_role("article")).to_have_count(0)
        self.assertEqual(page.evaluate("sessionStorage.length"), 0)

    def test_it_works_under_a_proxys_prefix(self) -> None:
        def forward(handler: BaseHTTPRequestHandler) -> None:
            body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
            with closing(HTTPConnection(self.address)) as connection:
                path = handler.path.removeprefix("/gate")
                connection.request(handler.command, path, body, dict(handler.headers))
                reply = connection.getresponse()
                handler.send_response_only(reply.status)
                for name, value in reply.getheaders():
                    handler.send_header(name, value)
                handler.end_headers()
                handler.wfile.write(reply.read())

        held = self.check()["approval"]
        self.url = f"{self.serve(forward)}/gate"
        card = self.open_as("dana", f"/approvals/#{held}").get_by_role("article")
        button(card, "Deny").click()
        expect(card.locator(".badge")).to_have_text("Denied")

    def test_another_site_can_neither_frame_it_nor_approve(self) -> None:
        held = self.check()["approval"]
        approve = f"{self.url}/v1/approvals/{held}/approve"

        def foreign_page(handler: BaseHTTPRequestHandler) -> None:
            handler.send_response(200)
            handler.send_header("Content-Type", "text/html")
            handler.end_headers()
            handler.wfile.write(
                FOREIGN_PAGE.format(service=self.url, approve=approve).encode()
            )

        # In the very tab in which the approver has signed in.
        page = self.enterContext(self.browser.new_page())
        page.goto(f"{self.url}/approvals")
        page.get_by_label("Your approver key").fill(self.keys["dana"])
        page.keyboard.press("Enter")
        expect(page.get_by_role("article")).to_have_count(1)
        with page.expect_console_message(
            lambda message: "frame-ancestors" in message.text
        ):
            page.goto(self.serve(foreign_page))
        self.assertEqual(page.frames[1].locator("#sign-in").count(), 0)

        given = [approve, f"{self.url}/v1/approvals", self.keys["dana"]]
        self.assertEqual(page.evaluate(FOREIGN_FETCHES, given), ["rejected"] * 3)
        with page.expect_response(approve) as posted:
            page.get_by_role("button", name="Post").click()
        self.assertEqual(posted.value.status, 401)
        self.assertEqual(self.ask("bot", f"/v1/approvals/{held}")["answers"], [])


def button(part: Locator, name: str) -> Locator:
    return part.get_by_role("button", name=name)


if __name__ == "__main__":
    unittest.main()
