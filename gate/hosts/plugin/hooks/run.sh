#!/bin/sh
# Hands one event to Tallygate. A plugin's files are fixed, so `onFailure` cannot follow the mode;
# this script stops a call in its place when the program is missing or was killed.
#
# Usage: run.sh call|start|other

PATH="$PATH:$HOME/.cargo/bin"
cause="the tallygate program is not on PATH"
if command -v tallygate >/dev/null; then
    tallygate hook --host claude-code
    code=$?
    case $code in 0 | 2) exit $code ;; esac
    cause="tallygate ended with code $code"
fi

last_loaded="${TALLYGATE_HOME:-$HOME/.tallygate}/last-loaded.json"
if [ "$1" = call ] && grep -qs '"failures":"enforce"' "$last_loaded"; then
    echo "[gate.error] Rules are enforced, but $cause. The person can reinstall it, or run: claude plugin uninstall tallygate" >&2
    exit 2
fi
if [ "$1" != other ]; then
    echo "{\"systemMessage\": \"Tallygate is not judging calls: $cause.\"}"
fi
