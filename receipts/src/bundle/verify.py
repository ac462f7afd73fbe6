"""Checks a Tallygate chain.

Usage: verify.py [--key KEYS] START_HASH TRUSTED_HEAD SEGMENT...

The checkpoints must be signed by a key in the file KEYS, or else in a key.pub that lies
beside the segments. A fleet's verifier imports this file as verify_log.py.
"""

import codecs
import json
import re
import sys
from base64 import b64decode
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from typing import Any

from blake3 import blake3

Json = dict[str, Any]

KEY_ID = r"\+[0-9a-fA-F]{8}\+"
KEY = re.compile(rf"[\w.-]+{KEY_ID}[A-Za-z0-9+/]{{44}}")
COLLECTOR, RELEASER = "tallygate-collector-", "tallygate-release-"
BAD_INPUT = (OSError, ValueError, LookupError, TypeError, AttributeError, ImportError)


def receipt_of(line: bytes) -> Json | None:
    """The receipt on a line, if it has its hash."""
    if line[:75] != b'{"hash":"%s",' % blake3(line[75:]).hexdigest().encode():
        return None
    return json.loads(line)


def removal_of(seq: int, removals: list[Json]) -> str | None:
    """Whether these erasures and prunings say that a body was `erased` or `pruned`."""
    ranges = (pair for removal in removals for pair in removal.get("erased", []))
    if any(first <= seq <= last for first, last in ranges):
        return "erased"
    return "pruned" if any(seq < it.get("first_body", 0) for it in removals) else None


def key_lines(file: Path) -> Iterator[tuple[int, str, bool]]:
    """Each line of a key file: its number, its text, and whether it is a comment."""
    data = file.read_bytes()
    is_wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_wide else "utf-8", "replace")
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        line, where = line.lstrip("\ufeff"), f"{file}, line {number}"
        if is_comment := line.lstrip().startswith("#"):
            line = line.lstrip()[1:].strip()
            later = (cell.strip().strip('"') for cell in re.split(r"[,;\t|]", line)[1:])
            if any(map(KEY.fullmatch, later)):
                raise ValueError(f"{where}: it starts with `#`; quote it or delete it")
            if re.search(rf"([^\W_]|[.!)])tallygate-.*{KEY_ID}", line):
                raise ValueError(f"{where}: a key runs on from a comment")
        elif re.search(KEY_ID, KEY.sub("", line, count=1)) and KEY.search(line):
            raise ValueError(f"{where}: this row holds a second key")
        yield number, line, is_comment


def name_of(key: str) -> str:
    return key.partition("+")[0]


def material_of(key: str) -> bytes:
    name, key_id, encoded = key.split("+", 2)
    material = b64decode(encoded)
    if sha256(f"{name}\n".encode() + material).hexdigest()[:8] != key_id.lower():
        raise ValueError(f"the key {name} is damaged, or is a private one")
    return material[1:]


def is_of_a_machine(key: str) -> bool:
    return not key.startswith((COLLECTOR, RELEASER))


def has_signed(key: str, text: str, signature: bytes) -> bool:
    # A chain with no key to check needs only blake3.
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    public = Ed25519PublicKey.from_public_bytes(material_of(key))
    try:
        public.verify(signature, text.encode())
    except InvalidSignature:
        return False
    return True


@dataclass
class Note:
    """A C2SP signed note."""

    lines: list[str] = field(default_factory=list)
    signatures: list[tuple[str, bytes]] = field(default_factory=list)

    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.lines)

    def signer(self, origin: str, keys: Iterable[str]) -> str | None:
        """Which of the keys signed it, if its first line is `origin`."""
        for key in keys if self.lines[:1] == [origin] else []:
            for name, signature in self.signatures:
                if name == name_of(key) and has_signed(key, self.text(), signature[4:]):
                    return key
        return None


def notes_in(data: bytes) -> list[Note]:
    """Notes that follow one another. There is at least one, though it may be empty."""
    notes = [Note()]
    lines = map(str.strip, data.decode("utf-8-sig", "replace").split("\n"))
    for line in filter(None, lines):
        if signed := re.fullmatch(r"— (\S+) ([A-Za-z0-9+/]{91}=)", line):
            notes[-1].signatures.append((signed[1], b64decode(signed[2])))
        elif notes[-1].signatures:
            notes.append(Note([line]))
        else:
            notes[-1].lines.append(line)
    return notes


def harmless(text: str) -> str:
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def verify_chain(prev: str, head: str, segments: list[Path]) -> str:
    due: tuple[str, int] | None = None  # the log and seq that must come next
    torn, anchored = None, None
    for name in segments:
        with open(name, "rb") as lines:
            for number, line in enumerate(lines, 1):
                if not line.endswith(b"\n"):
                    torn = blake3(line).hexdigest()
                    continue
                if (receipt := receipt_of(line)) is None:
                    sys.exit(f"{name}:{number}: altered")
                log, seq = receipt["log"], receipt["seq"]
                if receipt["prev"] != prev or (due and due != (log, seq)):
                    sys.exit(f"{name}:{number}: missing or out of order")
                if due and receipt.get("torn") != torn:
                    sys.exit(f"{name}:{number}: unexplained bytes before this line")
                prev, due, torn = receipt["hash"], (log, seq + 1), None
                if prev == head:
                    anchored = seq
    if due is None or anchored is None:
        sys.exit("the trusted head is not in this chain")
    tail = ", torn tail" if torn else ""
    return f"ok: intact to {due[1] - 1}, anchored to {anchored}{tail}"


def verify_bodies(head: str, segments: list[Path], bundle: Json) -> str:
    files = [s.with_name(s.name.replace(".receipts.", ".bodies.")) for s in segments]
    left_out = not bundle.get("bodies") and not any(file.exists() for file in files)
    if left_out and not bundle:
        return ", no bodies to check"
    absent, removals, releases = [], [], set()
    trusted, holds_its_end = True, False
    for segment, file in zip(segments, files):
        bodies = {blake3(line).hexdigest() for line in whole_lines(file)}
        for receipt in map(json.loads, whole_lines(segment)):
            if "body" in receipt and receipt["body"] not in bodies:
                absent.append(receipt["seq"])
            if receipt["kind"] in ("erasure", "prune") and (trusted or not bundle):
                removals.append(receipt)
            trusted &= receipt["hash"] != head
            holds_its_end |= receipt["hash"] == (bundle.get("head") or {}).get("hash")
            releases.add(receipt["engine"])
    gone = f", bodies absent: {len(absent)}" if absent else ""
    absent = [seq for seq in absent if not removal_of(seq, removals)]
    if absent and bundle.get("signature"):
        if not (holds_its_end and is_signed(bundle)):
            sys.exit("bundle.json does not match its signature or its chain")
        removals = [json.loads(line) for line in bundle["removal_receipts"]]
        gone += f", signed by this key, which you must know: {bundle['key']}"
    elif absent and bundle and releases == {"0.1.0"}:
        gone += f", only claimed: {len(absent)}"
        removals = [bundle["removed"]]
    else:
        left_out = False
    for seq in absent:
        if not left_out and not removal_of(seq, removals):
            sys.exit(f"the body of receipt {seq} is missing or altered")
    return gone


def whole_lines(file: Path) -> Iterator[bytes]:
    if file.exists():
        with open(file, "rb") as lines:
            yield from (line for line in lines if line.endswith(b"\n"))


def is_signed(bundle: Json) -> bool:
    head, removed = bundle["head"], bundle["removed"]
    values = [
        *(bundle["v"], bundle["first"], bundle["count"]),
        [head["log"], head["count"], head["hash"]],
        *(bundle["bodies"], bundle["key"]),
        [removed["erased"], removed["first_body"], bundle["removal_receipts"]],
    ]
    text = json.dumps(values, separators=(",", ":"), ensure_ascii=False)
    signature = b64decode(bundle["signature"])
    return has_signed(bundle["key"], f"tallygate-bundle/v1\n{text}\n", signature)


def verify_policies(segments: list[Path], bundle: Json) -> str:
    folder = segments[0].with_name("policies")
    if not bundle and not folder.exists():
        return ", no policies to check"
    held = {file.name: file for file in folder.glob("[0-9a-f]" * 64)}
    for name, file in held.items():
        if blake3(file.read_bytes()).hexdigest() != name:
            sys.exit(f"the policy {name} does not match its hash")
    for segment in segments:
        for receipt in map(json.loads, whole_lines(segment)):
            if "policy" in receipt and receipt["policy"] not in held:
                sys.exit(f"the policy of receipt {receipt['seq']} is missing")
    return ""


def verify_checkpoints(given: Path | None, segments: list[Path], bundle: Json) -> str:
    key_file = given or segments[0].with_name("key.pub")
    if not given and not key_file.exists():
        return ", no key to check signatures"
    rows = (line for _, line, is_comment in key_lines(key_file) if not is_comment)
    keys = list(filter(is_of_a_machine, KEY.findall("\n".join(rows))))
    if not keys:
        raise ValueError(f"{key_file} holds no key of a machine")
    if bundle.get("signature") and bundle["key"] not in keys:
        sys.exit("bundle.json is signed by another key")
    heads: dict[int, set[str]] = {}
    for file in segments[0].with_name("checkpoints").glob("*.note"):
        note = notes_in(file.read_bytes())[0]
        if not note.signer("tallygate-chain/v1", keys):
            sys.exit(harmless(f"{file}: not signed by a key in {key_file}"))
        heads.setdefault(int(note.lines[2]) - 1, set()).add(note.lines[3])
    signed = last_signed(heads, segments)
    if signed is None and given:
        sys.exit(f"no checkpoint by a key in {key_file} covers any of this chain")
    return f", signed to {signed} by a key in {key_file}" if signed is not None else ""


def last_signed(heads: dict[int, set[str]], segments: list[Path]) -> int | None:
    signed, seq = None, 0
    for segment in segments:
        for receipt in map(json.loads, whole_lines(segment)):
            if (seq := receipt["seq"]) in heads:
                if heads[seq] != {receipt["hash"]}:
                    sys.exit(f"a checkpoint has another hash for receipt {seq}")
                signed = seq
    newest = max(segments[-1].parent.glob("*.receipts.jsonl"), default=None)
    if newest == segments[-1] and max(heads, default=0) > seq:
        sys.exit(f"a checkpoint covers receipt {max(heads)}, but the last is {seq}")
    return signed


def main(args: list[str]) -> str:
    keys, args = (Path(args[1]), args[2:]) if args[0] == "--key" else (None, args)
    start, head, *names = args
    segments = [Path(name) for name in names]
    manifest = segments[0].with_name("bundle.json")
    bundle = json.loads(manifest.read_bytes()) if manifest.exists() else {}
    return (
        verify_chain(start, head, segments)
        + verify_bodies(head, segments, bundle)
        + verify_policies(segments, bundle)
        + verify_checkpoints(keys, segments, bundle)
    )


if __name__ == "__main__":
    if len(sys.argv) < (6 if "--key" in sys.argv else 4):
        sys.exit(__doc__)
    try:
        print(harmless(main(sys.argv[1:])))
    except BAD_INPUT as error:
        print(harmless(f"error: {type(error).__name__}: {error}"), file=sys.stderr)
        sys.exit(2)
