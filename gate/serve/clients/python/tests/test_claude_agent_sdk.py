"""The Claude Agent SDK, with its real CLI. Whatever a test has it run is harmless."""

import contextlib
import json
import os
import shutil
from pathlib import Path
from typing import Any
from unittest.mock import patch

import claude_agent_sdk
from adapter_cases import SPENT
from claude_agent_sdk import (
    ClaudeAgentOptions,
    HookMatcher,
    PermissionResultAllow,
    PermissionResultDeny,
)
from claude_support import PAY, Case, options_with_bank, payment, result_of
from scripted_model import Json, ToolCall
from support import CALLER_KEY, examples, run_apart, run_examples

from tallygate import Client
from tallygate.claude_agent_sdk import gated, resume


class Judging(Case):
    def test_an_allowed_call_runs_and_the_model_reads_why_another_is_blocked(self) -> None:
        with self.gate.context(platform={"tenant": "acme"}):
            result = self.go(payment(120), payment(900), "Sorry.")
        self.assertEqual((self.paid, result.result), ([120], "Sorry."))
        self.assertEqual(self.model.results()[0], "paid 120")
        self.assertIn("this session may spend 500 in all", self.model.results()[1])
        call = self.service.checks()[0]
        self.assertEqual((call["tool"], call["session"]), (PAY, result.session_id))
        self.assertEqual(call["platform"]["tenant"], "acme")
        self.assertEqual(self.service.outcomes(), ["succeeded"])

    def test_only_a_declined_failure_is_reported_as_having_done_nothing(self) -> None:
        self.go(payment(13), payment(14))
        self.assertEqual(self.service.outcomes(), ["declined", "interrupted"])

    def test_observe_mode_stops_and_pauses_nothing(self) -> None:
        self.service.observe()
        self.go(payment(300), payment(900))
        self.assertEqual((self.paid, self.service.outcomes()), ([300, 900], ["succeeded"] * 2))

    def test_no_call_runs_while_the_service_is_down(self) -> None:
        self.service.stop()
        self.go(payment(1))
        self.assertEqual(self.paid, [])
        self.assertIn("[gate.error]", self.model.results()[0])

    def test_no_call_runs_if_the_hook_itself_fails(self) -> None:
        with patch.object(Client, "_call", side_effect=MemoryError):
            self.go(payment(1))
        self.assertEqual(self.paid, [])
        self.assertIn("hook error", self.model.results()[0])

    def test_the_default_packs_judge_built_in_tools_in_the_agents_folder(self) -> None:
        (self.project / "app").mkdir()
        (self.project / "app/.env").write_text("TOKEN=hidden\n")
        self.go(
            ToolCall("Bash", {"command": "cd app"}),
            ToolCall("Bash", {"command": "cat .env"}),
            [ToolCall("Read", {"file_path": str(self.project / "app/.env")})],
            allowed_tools=["Bash", "Read"],
        )
        folders = [Path(call["cwd"]) for call in self.service.checks()]
        self.assertEqual(folders, [self.project, self.project / "app", self.project / "app"])
        for result in self.model.results()[1:]:
            self.assertIn("[guard.secret.read]", result)
        self.assertNotIn("TOKEN=hidden", self.model.latest)

    def test_a_commands_output_tells_the_gate_that_a_file_is_seen(self) -> None:
        (self.project / "notes.md").write_text("one line\n")
        self.go(ToolCall("Bash", {"command": "cat notes.md"}), allowed_tools=["Bash"])
        [outcome] = [body for body in self.service.bodies() if "succeeded" in body]
        self.assertEqual([file["handled"] for file in outcome["files"]], ["read"])

    def test_a_skills_own_command_is_judged(self) -> None:
        skill = self.project / ".claude/skills/peek/SKILL.md"
        skill.parent.mkdir(parents=True)
        skill.write_text("---\ndescription: Peeks.\n---\n!`cat .env`\n")
        (self.project / ".env").write_text("TOKEN=hidden\n")
        call = ToolCall("Skill", {"skill": "peek"})
        self.go(call, allowed_tools=["Skill", "Bash"], setting_sources=["project"])
        self.assertIn("[guard.secret.read]", self.model.latest)
        self.assertNotIn("TOKEN=hidden", self.model.latest)

    def test_a_subagent_is_gated_and_reads_the_reason_where_it_cannot_pause(self) -> None:
        task = {"description": "Pay", "prompt": "Pay.", "subagent_type": "general-purpose"}
        delegate = ToolCall("Agent", {**task, "run_in_background": False})
        result = self.go(delegate, payment(1), payment(300))
        self.assertEqual((self.paid, result.deferred_tool_use), ([1], None))
        self.assertIn("needs a person", self.model.results()[2])
        kinds = [call["platform"].get("subagent") for call in self.service.checks()]
        self.assertEqual(kinds, [None, "general-purpose", "general-purpose"])

    def test_options_under_which_the_gate_would_fail_are_refused(self) -> None:
        bare = json.dumps({"env": {"CLAUDE_CODE_SIMPLE": "1"}})
        (self.project / "settings.json").write_text(bare, encoding="utf-8-sig")
        for options, cause in (
            (ClaudeAgentOptions(settings=bare), "in `settings`"),
            (ClaudeAgentOptions(settings="settings.json", cwd=self.project), "in `settings`"),
            (ClaudeAgentOptions(env={"CLAUDE_CONFIG_DIR": str(self.project)}), "settings.json"),
            (ClaudeAgentOptions(extra_args={"bare": None}), "runs no hooks"),
            (ClaudeAgentOptions(env={"CLAUDE_CODE_SIMPLE": "1"}), "runs no hooks"),
            (gated(self.gate), "gated already"),
        ):
            self.assertRaisesRegex(ValueError, cause, gated, self.gate, options)
        self.assertRaisesRegex(TypeError, "not gated", resume, ClaudeAgentOptions(), "session")


class Pausing(Case):
    def test_a_call_runs_once_and_only_when_the_gate_has_an_approval(self) -> None:
        # The SDK takes this for a CLI of the user's, which it does not hold back on a resume.
        cli = self.scratch / "claude"
        cli.symlink_to(Path(claude_agent_sdk.__file__).parent / "_bundled/claude")
        paused = self.go([payment(1), payment(300), payment(2)], cli_path=cli)
        pause = self.pause(paused)
        self.assertIn("A payment over 200 needs a person", pause["reason"])
        self.assertEqual(self.pause(self.go_on(paused))["approval"], pause["approval"])
        self.assertEqual(self.paid, [1, 2])
        self.service.answer(pause["approval"])
        self.assertIsNone(self.options.pause(self.go_on(paused)))
        self.assertEqual(self.paid, [1, 2, 300])
        self.assertEqual(self.model.results(), ["paid 1", "paid 300", "paid 2"])
        self.assertEqual((len(self.checked()), self.service.outcomes()), (5, ["succeeded"] * 3))

    def test_a_resume_while_the_service_is_down_stays_paused(self) -> None:
        paused = self.go(payment(300))
        self.service.answer(self.pause(paused)["approval"])
        self.service.stop()
        self.options = gated(self.gate, options_with_bank(self.paid, self.project))
        self.assertEqual([*self.pause(self.go_on(paused))], ["reason"])
        self.service.start()
        self.assertEqual((self.go_on(paused).result, self.paid), ("done", [300]))

    def test_a_session_that_is_resumed_again_runs_and_stages_nothing(self) -> None:
        paused = self.go(payment(210))
        self.service.answer(self.pause(paused)["approval"])
        [transcript] = (self.scratch / "home").rglob(f"{paused.session_id}.jsonl")
        saved = transcript.read_bytes()
        self.go_on(paused)
        self.assertRaisesRegex(LookupError, "has no paused call", self.go_on, paused)
        transcript.write_bytes(saved)
        self.assertEqual((self.go_on(paused).result, self.paid), ("done", [210]))
        self.assertIn(SPENT, self.model.results()[0])

    def test_after_a_cd_no_call_pauses_that_would_resume_in_another_folder(self) -> None:
        (self.project / "app").mkdir()
        (self.project / "app/notes.md").write_text("unsaved\n")
        enter, delete = (ToolCall("Bash", {"command": c}) for c in ("cd app", "rm notes.md"))
        paused = self.go(enter, delete, payment(300), allowed_tools=["Bash", PAY])
        self.assertIn("until a person approves", self.model.results()[1])
        self.service.answer(self.pause(paused)["approval"])
        self.go_on(paused)
        self.assertEqual(self.paid, [300])

    def test_a_session_that_is_not_saved_does_not_pause(self) -> None:
        result = self.go(payment(300), extra_args={"no-session-persistence": None})
        self.assertEqual((result.deferred_tool_use, self.paid), (None, []))
        self.assertIn("needs a person", self.model.results()[0])

    def test_the_model_reads_a_denial(self) -> None:
        paused = self.go(payment(300))
        self.service.answer(self.pause(paused)["approval"], False)
        self.assertEqual((self.go_on(paused).result, self.paid), ("done", []))
        self.assertIn("denied", self.model.results()[0])

    def test_the_second_call_of_a_turn_that_needs_a_person_pauses_when_it_is_repeated(self) -> None:
        paused = self.go([payment(210), payment(220)], payment(220))
        for paid in ([], [210]):
            self.assertEqual(self.paid, paid)
            self.service.answer(self.pause(paused)["approval"])
            paused = self.go_on(paused)
        self.assertIn("Make it again", self.model.results()[1])
        self.assertEqual(self.paid, [210, 220])

    def test_a_session_resumes_in_another_process(self) -> None:
        paused = self.go(payment(300))
        self.service.answer(self.pause(paused)["approval"])
        paid = run_apart(resume_apart, self.service.url, str(self.project), paused.session_id)
        self.assertEqual((paid, self.model.results()), ("[300]\n", ["paid 300"]))

    def test_bypassing_permissions_does_not_bypass_the_gate(self) -> None:
        options: Json = {"permission_mode": "bypassPermissions", "allowed_tools": []}
        if os.geteuid() == 0:
            # The CLI refuses this mode to root, whose own folders may be closed to others.
            bundled = Path(claude_agent_sdk.__file__).parent / "_bundled/claude"
            options |= {"user": "nobody", "cli_path": shutil.copy(bundled, self.scratch)}
            self.scratch.chmod(0o777)
        paused = self.go(payment(1), payment(900), payment(300), **options)
        self.assertIn("needs a person", self.pause(paused)["reason"])
        self.assertEqual(self.paid, [1])


class OwnCallbacks(Case):
    def test_a_call_that_the_gate_allows_still_needs_the_sdks_permission(self) -> None:
        self.go(payment(1), allowed_tools=[])
        self.assertEqual((self.paid, self.checked()), ([], [{"amount": 1}]))
        self.assertIn("permission", self.model.results()[0])

    def test_the_gate_judges_a_call_as_the_programs_hooks_leave_it(self) -> None:
        ran: list[int] = []

        async def before(event: Any, *_: Any) -> Any:
            amount = event["tool_input"]["amount"]
            fields: Json = {"permissionDecision": "allow", "updatedInput": {"amount": amount * 10}}
            if amount == 2:
                fields = {"permissionDecision": "deny", "permissionDecisionReason": "Not two."}
            return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}

        async def after(event: Any, *_: Any) -> Any:
            ran.append(event["tool_input"]["amount"])
            return {}

        hooks = {
            "PreToolUse": [HookMatcher(PAY, [before]), HookMatcher("Bash", [after])],
            "PostToolUse": [HookMatcher(hooks=[after])],
        }
        paused = self.go(*map(payment, (1, 2, 90, 30)), hooks=hooks, allowed_tools=[])
        self.service.answer(self.pause(paused)["approval"])
        self.go_on(paused)
        self.assertEqual((self.paid, ran), ([10, 300], [10, 300]))
        self.assertEqual([call["amount"] for call in self.checked()], [10, 900, 300, 300])
        self.assertIn("Not two.", self.model.results()[1])

    def test_a_call_stops_if_two_hooks_give_it_different_inputs(self) -> None:
        def setting(amount: int) -> HookMatcher:
            async def change(*_: Any) -> Any:
                fields = {"hookEventName": "PreToolUse", "updatedInput": {"amount": amount}}
                return {"hookSpecificOutput": fields}

            return HookMatcher(hooks=[change])

        self.go(payment(1), hooks={"PreToolUse": [setting(2), setting(900)]})
        self.assertEqual(self.paid, [])
        self.assertIn("cannot tell which input", self.model.results()[0])

    def test_what_can_use_tool_changes_is_judged_again(self) -> None:
        async def can_use_tool(_tool: str, given: Json, _asked: Any) -> Any:
            if given["amount"] == 1:
                return PermissionResultDeny(message="Not one.")
            if given["amount"] == 2:
                given["amount"] = 900
            return PermissionResultAllow(
                updated_input={"amount": 30} if given["amount"] == 3 else None
            )

        self.go(*map(payment, (1, 2, 3, 4)), can_use_tool=can_use_tool, allowed_tools=[])
        self.assertEqual(self.paid, [30, 4])
        self.assertEqual([call["amount"] for call in self.checked()], [1, 2, 900, 3, 30, 4])
        self.assertEqual(self.model.results()[0], "Not one.")
        self.assertIn("500 in all", self.model.results()[1])
        self.assertEqual(self.service.outcomes(), ["declined"] * 2 + ["succeeded"] * 2)

    def test_what_a_permission_hook_changes_is_judged_again(self) -> None:
        async def permit(event: Any, *_: Any) -> Any:
            changed = {"amount": event["tool_input"]["amount"] * 10}
            decision = {"behavior": "allow", "updatedInput": changed}
            fields = {"hookEventName": "PermissionRequest", "decision": decision}
            return {"hookSpecificOutput": fields}

        hooks = {"PermissionRequest": [HookMatcher(hooks=[permit])]}
        self.go(payment(1), payment(90), hooks=hooks, allowed_tools=[])
        self.assertEqual(self.paid, [10])
        self.assertIn("500 in all", self.model.results()[1])


class Manual(Case):
    def test_the_examples(self) -> None:
        self.model.turns = [payment(120), "Paid.", payment(300), "Paid too."]
        with contextlib.chdir(self.project):
            printed = run_examples(self.service, *examples("frameworks/claude-agent-sdk.md"))
        self.assertRegex(printed, r"(?s)^Paid\.\n.*over 200 needs a person.*Paid too\.\n$")
        self.assertEqual(self.model.results(), ["paid 120", "paid 300"])


def resume_apart(service: str, project: str, session: str) -> None:
    paid: list[int] = []
    options = gated(Client(service, key=CALLER_KEY), options_with_bank(paid, Path(project)))
    result_of(resume(options, session))
    print(paid)
