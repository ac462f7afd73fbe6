"""Putting the gate into an agent's options."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field, fields, replace
from typing import Any, cast

from claude_agent_sdk import (
    ClaudeAgentOptions,
    HookMatcher,
    Message,
    PostToolUseFailureHookInput,
    ResultMessage,
    query,
)

from .._adapter import longest_check
from .._client import Client
from ._answers import CallKey, Hook, Json
from ._bare import refuse_bare_mode
from ._hooks import Hooks

# The seconds that the CLI waits for a hook that names no timeout.
USUAL_TIMEOUT = 600.0


@dataclass
class GatedOptions(ClaudeAgentOptions):
    """What `gated` returns."""

    _hooks: Hooks = field(kw_only=True, repr=False)

    def pause(self, result: ResultMessage) -> dict[str, str] | None:
        """The `approval` and `reason` of the call that the run has paused on, if the gate did."""
        call = result.deferred_tool_use
        return self._hooks.pauses.get(CallKey(result.session_id, None, call.id)) if call else None


def gated(
    gate: Client,
    options: ClaudeAgentOptions | None = None,
    *,
    declined: Callable[[PostToolUseFailureHookInput], bool] = lambda _: False,
) -> GatedOptions:
    """A copy of `options` under which each tool call is judged. Set hooks and callbacks first.

    `declined` tells the failures that mean that nothing has happened.
    """
    options = options or ClaudeAgentOptions()
    if isinstance(options, GatedOptions):
        raise ValueError("these options are gated already, and each call would be charged twice")
    refuse_bare_mode(options)
    hooks = Hooks(gate, declined, can_pause="no-session-persistence" not in options.extra_args)
    given = {f.name: getattr(options, f.name) for f in fields(ClaudeAgentOptions)}
    return replace(
        GatedOptions(**given, _hooks=hooks),
        hooks=_matchers(hooks, options, longest_check(gate)),
        can_use_tool=options.can_use_tool and hooks.watched_permission(options.can_use_tool),
        # Else a resume can run a deferred call before any hook is set. The SDK adds this flag
        # only for the CLI that it bundles.
        extra_args={**options.extra_args, "await-initialize": None},
    )


def resume(options: GatedOptions, session: str) -> AsyncIterator[Message]:
    """Takes a paused session up again without a prompt, so that its call is judged again.

    Reading the messages raises `LookupError` if no call of the session is paused.
    """
    if not isinstance(options, GatedOptions):
        raise TypeError("these options are not gated, so the paused call would run unapproved")
    hooks: Any = {
        event: [replace(m, hooks=[*map(options._hooks.on_resume, m.hooks)]) for m in matchers]
        for event, matchers in (options.hooks or {}).items()
    }
    again = replace(options, resume=session, session_id=None, continue_conversation=False)
    return _resumed(replace(again, fork_session=False, hooks=hooks))


async def _resumed(options: GatedOptions) -> AsyncIterator[Message]:
    has_result = False
    run = cast(AsyncGenerator[Message, None], query(prompt=_no_prompt(), options=options))
    async with aclosing(run):
        async for message in run:
            has_result = has_result or isinstance(message, ResultMessage)
            yield message
    if not has_result:
        raise LookupError(f"the session {options.resume} has no paused call, so nothing was run")


async def _no_prompt() -> AsyncIterator[Json]:
    return
    yield


def _matchers(hooks: Hooks, options: ClaudeAgentOptions, check_timeout: float) -> Any:
    """The program's hooks and then the gate's. The SDK's types lack two of these events."""
    matchers: dict[str, list[HookMatcher]] = {e: [*m] for e, m in (options.hooks or {}).items()}
    watchers = {"PreToolUse": hooks.heard_first, "PermissionRequest": hooks.watched_request}
    for event in watchers.keys() & matchers.keys():
        watch = watchers[event]
        matchers[event] = [replace(m, hooks=[*map(watch, m.hooks)]) for m in matchers[event]]
    others = max((m.timeout or USUAL_TIMEOUT for m in matchers.get("PreToolUse", [])), default=0)
    deciders: dict[str, Hook] = {
        "PreToolUse": hooks.before_tool,
        "PreSkillShellCommand": hooks.before_skill_command,
    }
    for event, hook in deciders.items():
        # Without "block", a hook that fails lets the call run. The SDK refuses a CLI that lacks it.
        matcher = HookMatcher(hooks=[hook], timeout=others + check_timeout, on_failure="block")
        matchers.setdefault(event, []).append(matcher)
    reporters: dict[str, Hook] = {
        "PostToolUse": hooks.after_tool,
        "PostToolUseFailure": hooks.after_failure,
        "PostToolBatch": hooks.after_batch,
    }
    for event, hook in reporters.items():
        matchers.setdefault(event, []).append(HookMatcher(hooks=[hook]))
    return matchers
