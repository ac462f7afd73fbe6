"""Checks a Tallygate chain. Usage: verify.py START_HASH TRUSTED_HEAD SEGMENT..."""

import json
import sys

from blake3 import blake3


def verify(prev: str, head: str, segments: list[str]) -> str:
    due: tuple[str, int] | None = None  # the log and seq that must come next
    torn, anchored = None, None
    for name in segments:
        with open(name, "rb") as lines:
            for number, line in enumerate(lines, 1):
                if not line.endswith(b"\n"):
                    torn = blake3(line).hexdigest()
                    continue
                digest = blake3(line[75:]).hexdigest()
                if line[:75] != b'{"hash":"%s",' % digest.encode():
                    sys.exit(f"{name}:{number}: altered")
                receipt = json.loads(line)
                log, seq = receipt["log"], receipt["seq"]
                if receipt["prev"] != prev or (due and due != (log, seq)):
                    sys.exit(f"{name}:{number}: missing or out of order")
                if due and receipt.get("torn") != torn:
                    sys.exit(f"{name}:{number}: unexplained bytes before this line")
                prev, due, torn = digest, (log, seq + 1), None
                if digest == head:
                    anchored = seq
    if due is None or anchored is None:
        sys.exit("the trusted head is not in this chain")
    tail = ", torn tail" if torn else ""
    return f"ok: intact to {due[1] - 1}, anchored to {anchored}{tail}"


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    print(verify(sys.argv[1], sys.argv[2], sys.argv[3:]))
