"""Checks a fleet's bundle without Tallygate, as docs/bundles.md says a verifier must.

It needs Python 3.11, the packages blake3 and cryptography, and verify_log.py beside it.
It exits with 0 if the period is complete, 1 if it is not, and 2 if it could not check.
"""

import argparse
import csv
import io
import json
import re
import subprocess
import sys
import tempfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from itertools import groupby
from pathlib import Path
from typing import IO, NamedTuple

# A cache beside this file would be a stray file in an unpacked bundle.
sys.dont_write_bytecode = True
try:
    import verify_log as v
    from blake3 import blake3
except ImportError as error:
    print(f"error: {error}\n\n{__doc__}", file=sys.stderr)
    sys.exit(2)

FLEET = "the fleet"
SEGMENT = re.compile(r"logs/([^/]+)/\d+\.(receipts|bodies)\.jsonl")
MACHINE_HEADING = "machine|machinename|devicename|computername|hostname|device|computer"
MACHINE_HEADING += "|host|laptop|name|serialnumber|serial"
SILENCE = timedelta(days=3)
LARGEST_READ = 256 << 20
CAUSE_OF_STATUS = {"forked": "rewritten", "shorter": "dropped"}
NEVER = datetime.max.replace(tzinfo=UTC)


def time_of(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


class Span(NamedTuple):
    since: datetime
    until: datetime

    def meets(self, first: datetime, last: datetime) -> bool:
        return self.since < self.until and first < self.until and last >= self.since

    def __str__(self) -> str:
        return f"{self.since:%Y-%m-%d %H:%M} to {self.until:%Y-%m-%d %H:%M}"


class Finding(NamedTuple):
    machine: str
    cause: str
    detail: str


Findings = Iterator[Finding]


@dataclass
class Enrolled:
    key: str
    name: str
    duty: Span  # The part of the period to which it is held.

    @staticmethod
    def of(row: v.Json, period: Span) -> "Enrolled":
        v.material_of(row["key"])
        since, until = period
        if row.get("enrolled_from"):
            since = max(since, time_of(row["enrolled_from"]))
        if row.get("enrolled_until"):
            until = min(until, time_of(row["enrolled_until"]))
        name = row.get("machine") or v.name_of(row["key"])
        return Enrolled(row["key"], name, Span(since, until))


def read_keys(file: Path) -> Iterator[v.Json]:
    """The rows of a key file, in the form of the manifest's `keys`."""
    lines = [line.strip(" ") for line in v.text_of(file).splitlines()]
    lines = [it for it in lines if it.strip(' ,;\t|"') and not it.startswith("#")]
    top = next((n for n, line in enumerate(lines) if "+" in line), None)
    if top is None:
        raise ValueError(f"{file} holds no key")
    header = lines[top - 1] if top else ""
    headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells_of(header)]
    for line in (line for line in lines[top:] if line != header):
        if not (key := v.KEY.search(line)):
            raise ValueError(f"{file} has a line without a key: {line[:40]}")
        cells = cells_of(line)
        named = dict(zip(headings, cells))
        names = [named[it] for it in MACHINE_HEADING.split("|") if it in named]
        if not names and cells[0] == key[0] and "enrolled" not in "".join(headings):
            names = cells[1:]
        yield {
            "key": key[0],
            "machine": names[0] if names else None,
            "enrolled_from": named.get("enrolledfrom"),
            "enrolled_until": named.get("enrolleduntil"),
        }


def cells_of(line: str) -> list[str]:
    delimiter = re.search(r"[,;\t|]", re.sub(r'"[^"]*"', "", line))
    sign = delimiter[0] if delimiter else " "
    reader = csv.reader([line], delimiter=sign, skipinitialspace=True)
    return [cell.strip() for cell in next(reader)]


class Files:
    """A bundle's files by their paths within it, whether it is packed or not."""

    def __init__(self, path: Path) -> None:
        self.folder, self.zip = path, None if path.is_dir() else zipfile.ZipFile(path)
        if self.zip:
            entries = [name for name in self.zip.namelist() if not name.endswith("/")]
            self.root = entries[0].partition("/")[0] + "/"
            names = [name.removeprefix(self.root) for name in entries]
        else:
            files = (file for file in path.rglob("*") if file.is_file())
            names = [file.relative_to(path).as_posix() for file in files]
        self.names = dict.fromkeys(sorted(names))
        if len(self.names) < len(names):
            raise ValueError(f"{path} holds two files of one name")
        if "fleet.json" not in self.names:
            raise ValueError(f"{path} is no fleet's bundle: it has no fleet.json")

    def open(self, name: str) -> IO[bytes]:
        """A file that is not there is empty."""
        if name not in self.names:
            return io.BytesIO()
        if self.zip:
            return self.zip.open(self.root + name)
        return (self.folder / name).open("rb")

    def read(self, name: str) -> bytes:
        with self.open(name) as file:
            if len(data := file.read(LARGEST_READ + 1)) > LARGEST_READ:
                raise ValueError(f"{name} is over {LARGEST_READ >> 20} MiB")
        return data

    def lines(self, name: str) -> Iterator[bytes]:
        with self.open(name) as file:
            while line := file.readline(LARGEST_READ):
                yield line

    def hash(self, name: str) -> str:
        return blake3(self.read(name)).hexdigest()


class Claim(NamedTuple):
    """That a log's receipt `seq` has this hash, as a note says."""

    seq: int
    hash: str
    at: datetime
    key_name: str


class Review:
    """The checks of the bundle as a whole."""

    def __init__(self, files: Files, key_file: Path | None, authority: Path | None):
        self.files, self.authority = files, authority
        self.manifest: v.Json = json.loads(files.read("fleet.json"))
        if self.manifest["v"] != 1:
            raise ValueError("the bundle is not of version 1")
        self.period = Span(*(time_of(self.manifest[it]) for it in ("since", "until")))
        rows = read_keys(key_file) if key_file else self.manifest["keys"]
        keys = [Enrolled.of(row, self.period) for row in rows]
        self.machines = {it.key: it for it in keys[::-1] if v.is_of_a_machine(it.key)}
        self.collectors = {it.key: it for it in keys if it.key.startswith(v.COLLECTOR)}
        if not self.machines:
            raise ValueError("no key of a machine is enrolled")
        self.digest_times: list[datetime] = []
        self.digested: dict[str, list[Claim]] = defaultdict(list)
        policies = (it for it in files.names if it.startswith("policies/"))
        self.policies = {it for it in policies if it == f"policies/{files.hash(it)}"}
        self.has_bodies = any(
            any(files.lines(it)) for it in files.names if it.endswith(".bodies.jsonl")
        )

    def machine_with(self, key_name: str) -> Enrolled:
        """A key that is not enrolled stands for itself, and is held to nothing."""
        known = (it for it in self.machines.values() if v.name_of(it.key) == key_name)
        return next(known, Enrolled("", key_name, Span(NEVER, NEVER)))

    def findings(self) -> Findings:
        yield from self.check_files()
        yield from self.check_digests()
        yield from self.check_digests_span_the_period()
        yield from self.check_digested_logs_are_here()
        logs = [Log(self, entry) for entry in self.manifest["logs"]]
        for log in logs:
            yield from (Finding(log.machine.name, *fault) for fault in log.faults())
        for machine in self.machines.values():
            if machine.duty.since < machine.duty.until:
                own = [log for log in logs if log.machine is machine]
                yield from self.check_coverage(machine, own)

    def check_files(self) -> Findings:
        if "fleet.note" in self.files.names:
            note = v.notes_in(self.files.read("fleet.note"))[0]
            if not note.signer("tallygate-fleet-bundle/v1", self.collectors):
                yield Finding(
                    FLEET, "altered", "no enrolled collector signed fleet.note"
                )
            elif note.lines[1:] != [self.files.hash("fleet.json")]:
                yield Finding(
                    FLEET, "altered", "fleet.json does not match its signature"
                )
        listed = self.manifest["files"]
        logs = {entry["log"] for entry in self.manifest["logs"]}
        for name in sorted({*listed, *self.files.names} - {"fleet.json", "fleet.note"}):
            if name not in self.files.names:
                yield Finding(FLEET, "altered", f"{name} is missing")
            elif name in listed and self.files.hash(name) != listed[name]:
                yield Finding(FLEET, "altered", f"{name} does not match its hash")
            segment = SEGMENT.fullmatch(name)
            if name not in listed and not (segment and segment[1] in logs):
                yield Finding(FLEET, "altered", f"{name} is not in the manifest")

    def check_digests(self) -> Findings:
        link = None
        for name in (it for it in self.files.names if it.startswith("digests/")):
            day, _, suffix = name.removeprefix("digests/").partition(".")
            if suffix == "tsr":
                if not self.is_stamp_of(name, f"digests/{day}.note"):
                    yield Finding(FLEET, "altered", f"{name} does not stamp its digest")
                continue
            note = v.notes_in(self.files.read(name))[0]
            if not note.signer("tallygate-digest/v1", self.collectors):
                yield Finding(FLEET, "altered", f"no enrolled collector signed {name}")
                continue
            at, previous = time_of(note.lines[1]), note.lines[2]
            if str(at.date()) != day:
                yield Finding(FLEET, "altered", f"{name} was signed on {at.date()}")
            if previous != link and (
                link or previous != "first" and at > self.period.since
            ):
                what = f"{name} follows `{previous[:10]}`, which is missing or was replaced"
                yield Finding(FLEET, "altered", what)
            link = f"{day} {blake3(note.text().encode()).hexdigest()}"
            self.digest_times.append(at)
            for log, count, head, key_name in map(str.split, note.lines[4:]):
                self.digested[log].append(Claim(int(count) - 1, head, at, key_name))

    def is_stamp_of(self, stamp: str, digest: str) -> bool:
        imprint, reply = sha256(self.files.read(digest)), self.files.read(stamp)
        if not self.authority:
            return imprint.digest() in reply
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "stamp.tsr")).write_bytes(reply)
            command = ["openssl", "ts", "-verify", "-digest", imprint.hexdigest()]
            command += ["-in", str(file), "-CAfile", str(self.authority)]
            return not subprocess.run(
                command, capture_output=True, check=False
            ).returncode

    def check_digests_span_the_period(self) -> Findings:
        duties = [it.duty for it in self.collectors.values()]
        if duties := [duty for duty in duties if duty.since < duty.until]:
            since = min(duty.since for duty in duties)
            until = max(duty.until for duty in duties)
            if not any(at.date() <= since.date() for at in self.digest_times):
                yield Finding(FLEET, "no_digest", f"none was signed by {since.date()}")
            if not any(at >= until for at in self.digest_times):
                yield Finding(
                    FLEET, "no_digest", f"none was signed from {until.date()} on"
                )

    def check_digested_logs_are_here(self) -> Findings:
        since, until = self.period
        closing = min((at for at in self.digest_times if at >= until), default=NEVER)
        here = {entry["log"] for entry in self.manifest["logs"]}
        for log, claims in self.digested.items():
            machine = self.machine_with(claims[-1].key_name)
            is_due = machine.duty.since < machine.duty.until
            if log not in here and (
                is_due or any(since < it.at <= closing for it in claims)
            ):
                what = (
                    f"the digests name the log {log}, which is not here ({self.period})"
                )
                yield Finding(machine.name, "dropped", what)

    def check_coverage(self, machine: Enrolled, logs: list["Log"]) -> Findings:
        since, until = machine.duty
        logs = sorted((it for it in logs if it.began < until), key=lambda it: it.began)
        if not logs:
            yield Finding(machine.name, "silent", f"it has no log ({machine.duty})")
            return
        if logs[0].began.date() > since.date():
            what = f"its log had not begun ({Span(since, logs[0].began)})"
            yield Finding(machine.name, "silent", what)
        for log in (log for log in logs[1:] if log.began >= since):
            what = f"it started the new log {log.id} on {log.began.date()}"
            yield Finding(machine.name, "gap", what)
        if logs[-1].signed_until < until:
            is_silent = time_of(self.manifest["made"]) - logs[-1].heard >= SILENCE
            what = f"nothing signed covers {Span(max(since, logs[-1].signed_until), until)}"
            yield Finding(
                machine.name, "silent" if is_silent else "not_yet_shipped", what
            )

    def unproved(self) -> Iterator[str]:
        stamps = sum(name.endswith(".tsr") for name in self.files.names)
        if "fleet.note" not in self.files.names:
            yield "The manifest is not signed, so only its maker vouches for what it leaves out."
        if not self.collectors:
            yield "No collector is enrolled, so a machine's own key could have rewritten its log."
        if stamps and not self.authority:
            yield "Without --authority, nothing shows who made the time stamps."
        if self.authority and stamps < len(self.digest_times):
            yield f"Only {stamps} of the {len(self.digest_times)} digests are stamped."
        if not self.has_bodies:
            yield "The bundle holds no bodies, so it does not show what the calls were."


Faults = Iterator[tuple[str, str]]


class Log:
    """The checks of one log. Each gives causes with their details."""

    def __init__(self, review: Review, entry: v.Json) -> None:
        self.review, self.files, self.entry = review, review.files, entry
        self.id, self.machine = entry["log"], review.machine_with(entry["key"])
        self.held = range(entry["first"], entry["end"])
        self.own = range(entry["from"], entry["to"])
        self.duty = self.machine.duty
        long_ago = datetime.min.replace(tzinfo=UTC)
        self.heard = time_of(entry["heard"]) if entry["heard"] else long_ago
        self.began = long_ago if self.held.start else NEVER
        self.signed_until = long_ago

    def faults(self) -> Faults:
        for problem in self.entry["problems"]:
            cause = CAUSE_OF_STATUS.get(problem["status"], "altered")
            yield cause, f"in the bucket, {problem['detail']}"
        checkpoints: list[Claim] = []
        yield from self.read_checkpoints(checkpoints)
        digested = self.review.digested[self.id]
        walk = Walk(self, {it.seq for it in checkpoints + digested})
        yield from walk.read()
        yield from self.check_claims("a checkpoint", checkpoints, walk)
        reach_on = any(self.own.stop <= it.seq < self.held.stop for it in digested)
        due = [it for it in digested if it.seq in self.held or not reach_on]
        yield from self.check_claims("the digest", due, walk)
        yield from self.check_start(walk)
        yield from self.check_bodies(walk)
        yield from self.check_wiring(walk.events)
        if walk.opening and not self.held.start:
            self.began = walk.opening
        covering = (it for it in checkpoints if it.key_name == self.entry["key"])
        for claim in covering:
            is_whole = claim.seq + 1 >= self.own.stop
            if is_whole or claim.at < self.duty.until:
                self.signed_until = max(self.signed_until, min(claim.at, self.heard))

    def read_checkpoints(self, sound: list[Claim]) -> Faults:
        notes = v.notes_in(self.files.read(f"logs/{self.id}/checkpoints.txt"))
        notes = [note for note in notes if note.lines]
        for note in notes:
            key = note.signer("tallygate-chain/v1", self.review.machines)
            if key and note.lines[1] == self.id:
                _, _, count, head, at = note.lines
                sound.append(Claim(int(count) - 1, head, time_of(at), v.name_of(key)))
        if unsigned := len(notes) - len(sound):
            yield (
                "bad_signature",
                f"no enrolled machine signed {unsigned} of its checkpoints",
            )

    def check_claims(self, source: str, claims: list[Claim], walk: "Walk") -> Faults:
        """Names the first claim that fails in each way, since the later ones follow from it."""
        since, failed = self.review.period.since, set()
        for claim in sorted(claims):
            seq, said = claim.seq, f"{source} of {claim.at.date()}"
            if seq not in self.held:
                cause, what = (
                    "dropped",
                    f"{said} covers receipt {seq}, which is not here",
                )
            elif walk.hashes.get(seq, claim.hash) != claim.hash:
                cause, what = "rewritten", f"{said} has another hash for receipt {seq}"
            else:
                since = walk.times.get(seq, since)
                continue
            if cause not in failed:
                yield cause, f"{what} ({Span(min(since, claim.at), claim.at)})"
            failed.add(cause)

    def check_start(self, walk: "Walk") -> Faults:
        opening = walk.opening or self.duty.until
        if self.held.start and self.duty.meets(self.duty.since, opening):
            kept = max((it.get("first_kept", 0) for it in walk.events), default=0)
            what = f"it starts at receipt {self.held.start} ({Span(self.duty.since, opening)})"
            yield "pruned" if kept >= self.held.start else "dropped", what

    def check_bodies(self, walk: "Walk") -> Faults:
        removals = [it for it in walk.events if it["kind"] in ("erasure", "prune")]
        left_out = [] if self.review.has_bodies else self.entry["without_bodies"]

        def cause_of(absent: tuple[int, datetime]) -> str | None:
            is_excused = any(first <= absent[0] < end for first, end in left_out)
            return v.removal_of(absent[0], removals) or (
                None if is_excused else "body_missing"
            )

        for cause, group in groupby(walk.without_body, cause_of):
            seqs, times = zip(*group)
            what = f"receipts {seqs[0]} to {seqs[-1]} lack {len(seqs)} of their bodies"
            if cause:
                yield cause, f"{what} ({Span(min(times), max(times))})"

    def check_wiring(self, events: list[v.Json]) -> Faults:
        since: dict[str, datetime] = {}
        stretches = []
        for event in sorted(events, key=lambda event: event["seq"]):
            if "unwired" in event:
                since.setdefault(event["unwired"], time_of(event["at"]))
            if (host := event.get("wired")) in since:
                stretches.append((host, since.pop(host), time_of(event["at"])))
        for host, first, last in stretches + [(*it, NEVER) for it in since.items()]:
            if self.duty.meets(first, last):
                stretch = Span(max(first, self.duty.since), min(last, self.duty.until))
                yield "hook_removed", f"{host} ran without the hook ({stretch})"


class Walk:
    """One pass over a log's chain. It keeps only what the other checks need."""

    def __init__(self, log: Log, claimed: set[int]) -> None:
        self.log, self.claimed, self.period = log, claimed, log.review.period
        self.hashes: dict[int, str] = {}
        self.times: dict[int, datetime] = {}
        self.without_body: list[tuple[int, datetime]] = []
        self.policies: dict[str, Span] = {}
        self.opening: datetime | None = None
        outside = log.files.lines(f"logs/{log.id}/outside.jsonl")
        self.events = [it for it in map(v.receipt_of, outside) if it]
        # What the next line must continue. After a break there is no hash to follow.
        self.due, self.at = log.held.start, self.period.since
        self.prev = None if self.due else "0" * 64
        self.torn: str | None = None
        self.last_active: datetime | None = None
        self.is_misdated = False

    def read(self) -> Faults:
        files, folder = self.log.files, f"logs/{self.log.id}/"
        for name in (it for it in files.names if it.startswith(folder)):
            if name.endswith(".receipts.jsonl"):
                lines = files.lines(name.replace(".receipts.", ".bodies."))
                bodies = {blake3(line).hexdigest() for line in lines}
                yield from self.read_segment(name, bodies)
        if self.due < self.log.held.stop:
            yield self.missing(self.log.held.stop, self.period.until)
        elif self.due > self.log.held.stop or self.log.entry["hash"] not in (
            None,
            self.prev,
        ):
            yield "rewritten", "the chain does not end as the manifest says"
        for policy, span in self.policies.items():
            if f"policies/{policy}" not in self.log.review.policies:
                yield (
                    "bad_policy",
                    f"the policy {policy} is missing or altered ({span})",
                )

    def read_segment(self, name: str, bodies: set[str]) -> Faults:
        for number, line in enumerate(self.log.files.lines(name), 1):
            if not line.endswith(b"\n"):
                self.torn = blake3(line).hexdigest()
            elif receipt := v.receipt_of(line):
                at = time_of(receipt["at"])
                yield from self.check_link(receipt, at)
                yield from self.check_date(receipt, at)
                self.keep(receipt, at, bodies)
            else:
                if self.prev or number == 1:
                    yield "rewritten", f"line {number} of {name} does not have its hash"
                self.due, self.prev = self.due + 1, None

    def missing(self, end: int, at: datetime) -> tuple[str, str]:
        stretch = Span(min(self.at, at), at)
        return "dropped", f"receipts {self.due} to {end - 1} are missing ({stretch})"

    def check_link(self, receipt: v.Json, at: datetime) -> Faults:
        seq, said = receipt["seq"], f"receipt {receipt['seq']}, of {at.date()},"
        if receipt["log"] != self.log.id or receipt["v"] != 1:
            yield "rewritten", f"{said} is of another log or version"
        elif seq > self.due:
            yield self.missing(seq, at)
        elif self.prev and (seq < self.due or receipt["prev"] != self.prev):
            yield "rewritten", f"{said} does not follow from the one before"
        elif self.torn not in (None, receipt.get("torn")):
            yield "rewritten", f"{said} does not explain the unfinished line before it"
        self.due, self.at, self.prev, self.torn = seq + 1, at, receipt["hash"], None

    def check_date(self, receipt: v.Json, at: datetime) -> Faults:
        seq, own, (since, until) = receipt["seq"], self.log.own, self.period
        is_misdated = (
            (seq not in own and since <= at < until)
            or (seq == own.start - 1 and at >= since)
            or (seq == own.stop and at < until)
        )
        if is_misdated and not self.is_misdated:
            yield "dropped", f"receipt {seq}, of {at.date()}, is left out of the period"
        self.is_misdated = is_misdated
        # Whatever a gap tells of happened after the last receipt that is no `open`.
        start = min(self.last_active or at, at)
        if receipt["kind"] == "gap" and self.log.duty.meets(start, at):
            yield (
                "gap",
                f"receipt {seq} says `{receipt.get('cause')}` ({Span(start, at)})",
            )
        if receipt["kind"] != "open":
            self.last_active = at

    def keep(self, receipt: v.Json, at: datetime, bodies: set[str]) -> None:
        seq = receipt["seq"]
        self.opening = self.opening or at
        if seq in self.claimed:
            self.hashes[seq], self.times[seq] = receipt["hash"], at
        if seq in self.log.own and "body" in receipt and receipt["body"] not in bodies:
            self.without_body.append((seq, at))
        if policy := receipt.get("policy"):
            self.policies[policy] = Span(self.policies.get(policy, (at,))[0], at)
        if receipt["kind"] in ("config", "erasure", "prune"):
            self.events.append(receipt)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path, help="the zip, or its unpacked folder")
    parser.add_argument("keys", type=Path, nargs="?", help="your own key file")
    parser.add_argument("--authority", type=Path, help="the CA of the time stamps")
    args = parser.parse_intermixed_args()
    if args.authority and b"CERTIFICATE" not in args.authority.read_bytes():
        raise ValueError(f"{args.authority} holds no certificate in PEM")
    review = Review(Files(args.bundle), args.keys, args.authority)
    count = 0
    for count, finding in enumerate(review.findings(), 1):
        print(v.harmless(": ".join(finding)))
    if not args.keys:
        print(
            "The keys are the bundle's own. Whoever made it could have made them too."
        )
    for sentence in review.unproved():
        print(sentence)
    verdict = f"NOT COMPLETE, findings: {count}" if count else "Complete"
    print(f"{verdict}. {review.period} UTC, machines enrolled: {len(review.machines)}.")
    return 1 if count else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        reason = f"the bundle is damaged, or is no zip archive: {error}"
    except KeyError as error:
        reason = f"the bundle lacks {error}"
    except (*v.BAD_INPUT, ArithmeticError, csv.Error) as error:
        reason = f"cannot check the bundle: {error}"
    print(v.harmless(f"error: {reason}"), file=sys.stderr)
    sys.exit(2)
