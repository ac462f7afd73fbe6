"""Claude Code's bare mode, in which it runs no hook and says nothing of that."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from claude_agent_sdk import ClaudeAgentOptions

VARIABLE = "CLAUDE_CODE_SIMPLE"
OFF = ("", "0", "false", "no", "off")


def refuse_bare_mode(options: ClaudeAgentOptions) -> None:
    cause = "`bare` in extra_args" if "bare" in options.extra_args else None
    for place, variables in _environments(options):
        if str(variables.get(VARIABLE, "")).strip().lower() not in OFF:
            cause = f"{VARIABLE} in {place}"
    if cause:
        raise ValueError(f"Claude Code runs no hooks, and so no gate, with {cause}")


def _environments(options: ClaudeAgentOptions) -> Iterator[tuple[str, Mapping[str, object]]]:
    """Where the variable counts. In a project's settings it does not."""
    environment = {**os.environ, **options.env}
    yield "the environment", environment
    if options.setting_sources is None or "user" in options.setting_sources:
        home = Path(environment.get("HOME") or Path.home())
        moved = environment.get("CLAUDE_CONFIG_DIR")
        folder = Path(moved or home / ".claude")
        for file in (folder / "settings.json", Path(moved or home, ".claude.json")):
            yield str(file), _env_of(file)
    for given in filter(None, (options.settings, options.extra_args.get("settings"))):
        text = str(given).strip()
        yield "`settings`", _env_of(text if text.startswith("{") else Path(options.cwd or "", text))


def _env_of(settings: Path | str) -> Mapping[str, object]:
    try:
        text = settings if isinstance(settings, str) else settings.read_bytes()
        return dict(json.loads(text)["env"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}
