"""Checks a fleet's bundle without Tallygate, as docs/bundles.md says a verifier must.

It needs Python 3.11, the packages blake3 and cryptography, and verify_log.py beside it.
It exits with 0 if the period is complete, 1 if it is not, and 2 if it could not check.
"""

import argparse
import csv
import fnmatch
import io
import json
import re
import subprocess
import sys
import tempfile
import zipfile
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from hashlib import sha256
from itertools import groupby, zip_longest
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

SEGMENT = re.compile(r"logs/([^/]+)/\d+\.(receipts|bodies)\.jsonl")
# Unpacking or packing again on a desktop leaves these.
LITTER = {".DS_Store", "Thumbs.db", "__MACOSX", "__pycache__"}
# What each field's column may be headed in a key file, the most telling first.
HEADINGS = {
    "machine": "machine machinename devicename computername hostname device computer "
    "host laptop name serialnumber serial assetname assettag asset",
    "person": "person username user owner assigneduser primaryuser primaryuserupn "
    "userprincipalname fullname useremail emailaddress email employee employeename",
    "enrolled_from": "enrolledfrom",
    "enrolled_until": "enrolleduntil",
}
USUAL_COLUMNS = {"machine": 1, "person": 2}
# A date under such a heading, or under none, may be meant as a time in service.
OF_SERVICE = re.compile(r"|enr.*|.*rolled.*|from|since|until|to|retired")
OF_MANAGEMENT = re.compile(
    r"enrolled(at|on|date|datetime)?|enrollment(date|time|datetime)|enrolmentdate"
    r"|lastenrolled(date)?"
)
DATE = re.compile(r"(?=.*/|20\d\d\D|(\d+\D){2}20\d\d(T|$))\d+([-/.]\d+){2}(T.*)?")
CAUSE_OF_FAULT = {"missing_receipts": "dropped", "altered_receipts": "rewritten"}
CAUSE_OF_FAULT |= {"signature": "bad_signature", "body": "body_missing"}
SILENCE, LAST_DAY = timedelta(days=3), timedelta(days=1)
LARGEST_READ = 64 << 20
LONG_AGO, NEVER = datetime.min.replace(tzinfo=UTC), datetime.max.replace(tzinfo=UTC)

# Each is a cause, a detail and, where it is known, the stretch of time.
Faults = Iterator[tuple[str, str, "Span | None"]]


def time_of(text: str) -> datetime:
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def label_of(key: str) -> str:
    return "+".join(key.split("+")[:2])


class Span(NamedTuple):
    since: datetime
    until: datetime

    def lasts(self) -> bool:
        return self.since < self.until

    def meets(self, other: "Span") -> bool:
        return self.lasts() and other.since < self.until and other.until >= self.since

    def __str__(self) -> str:
        return f"{self.since:%Y-%m-%d %H:%M} to {self.until:%Y-%m-%d %H:%M}"


def hull(spans: list[Span]) -> Span:
    lasting = [it for it in spans if it.lasts()] or [Span(NEVER, NEVER)]
    return Span(min(it.since for it in lasting), max(it.until for it in lasting))


@dataclass
class Enrolled:
    key: str
    name: str
    dates: Span  # When it was in service.
    duty: Span  # The part of that which lies in the period.

    @staticmethod
    def of(row: v.Json, period: Span) -> "Enrolled":
        v.material_of(row["key"])
        since, until = row.get("enrolled_from"), row.get("enrolled_until")
        dates = Span(
            time_of(since) if since else LONG_AGO, time_of(until) if until else NEVER
        )
        duty = Span(max(dates.since, period.since), min(dates.until, period.until))
        name = row.get("machine") or v.name_of(row["key"])
        return Enrolled(row["key"], name, dates, duty)


def read_keys(file: Path, period: Span) -> list[Enrolled]:
    lines, listed = list(v.key_lines(file)), dict[str, v.Json]()
    # The right delimiter is the one that leaves the most keys standing alone.
    rows = [line for _, line, is_comment in lines if not is_comment]
    sign = max(
        ",;\t|", key=lambda it: sum(bool(keys_in(cells_of(r, it))) for r in rows)
    )
    first = next((it for row in rows if (it := keys_in(cells_of(row, sign)))), [0])
    key, header, headings = first[0], list[str](), list[str]()
    columns, is_headed = USUAL_COLUMNS if key == 0 else {}, False
    for number, line, is_comment in lines:
        try:
            if is_comment:
                if not is_headed and (named := comment_header(line, key)):
                    headings, columns = named
                continue
            cells = cells_of(line, sign)
            if cells[-1].endswith("\n"):
                raise ValueError("a quote opens here and does not close on this line")
            if not any(cells) or (listed and cells == header):
                continue
            if not listed and not re.search(r"\+.*\+|^tallygate-\S*$", line):
                found = headings_of(cells) if any(cells[key : key + 1]) else []
                # What stands above the header is a title. Every row below it needs a key.
                if columns_of(found) or not (is_headed and columns):
                    if found:
                        header, headings, is_headed = cells, found, True
                        columns = columns_of(found)
                    continue
            add_row(listed, row_of(cells, key, headings, columns))
        except ValueError as error:
            raise ValueError(f"{file}, line {number}: {error}") from None
    return [Enrolled.of(row, period) for row in listed.values()]


def cells_of(line: str, sign: str) -> list[str]:
    """The last cell ends in a line break if its quote is still open."""
    cells = next(csv.reader([f"{line} \n"], delimiter=sign, skipinitialspace=True))
    cells = [cell if cell.endswith("\n") else cell.strip() for cell in cells]
    if re.match(rf"{v.KEY.pattern}[ \t]", cells[0]) and cells[-1][-1:] != "\n":
        key, machine, *person = (it.strip('"') for it in ", ".join(cells).split())
        return [key, machine.rstrip(","), " ".join(person)]
    return cells


def keys_in(cells: list[str]) -> list[int]:
    return [column for column, cell in enumerate(cells) if v.KEY.fullmatch(cell)]


def headings_of(cells: list[str]) -> list[str]:
    words = cells if len(cells) > 1 else cells[0].split()
    plain = [re.sub(r"[\W_]", "", word.lower()) for word in words]
    is_spaced = len(plain) > 1 and all(it == "key" or columns_of([it]) for it in plain)
    return plain if len(cells) > 1 or is_spaced else []


def columns_of(headings: list[str]) -> dict[str, int]:
    # Of a field's headings, the most telling comes last and so is kept.
    known = ((it, name) for it in HEADINGS for name in HEADINGS[it].split()[::-1])
    return {it: headings.index(name) for it, name in known if name in headings}


def comment_header(line: str, key: int) -> tuple[list[str], dict[str, int]] | None:
    """The headings and columns of a comment such as `# key, machine, person`."""
    headings = list(filter(None, headings_of(re.split(r"[,;\t|]", line))))
    at = next((n for n, it in enumerate(headings) if it.endswith("key")), key + 1)
    # The `#` may itself head a column of numbers.
    headings = [""] * (key - at) + headings
    if key - at not in (0, 1) or not (columns := columns_of(headings)):
        return None
    is_usual = key == 0 and columns.items() <= USUAL_COLUMNS.items()
    return headings, USUAL_COLUMNS if is_usual else columns


def row_of(
    cells: list[str], key: int, headings: list[str], columns: dict[str, int]
) -> v.Json:
    """A line of a key file, in the form of the manifest's `keys`."""
    if not columns:
        raise ValueError("a header must name the columns, such as `machine`")
    if keys_in(cells) != [0 if len(cells) == 1 else key]:
        raise ValueError(f"it has no key in column {key + 1}")
    row = {"key": cells[keys_in(cells)[0]]}
    v.material_of(row["key"])
    fields = {column: field for field, column in columns.items()}
    for column, (cell, heading) in enumerate(
        zip_longest(cells, headings, fillvalue="")
    ):
        field = fields.get(column, "") if cell and cell != row["key"] else ""
        if field.startswith("enrolled"):
            row[field] = time_of(cell).isoformat()
            continue
        words = [cell] if field == "machine" else re.split(r"[ ,;\t|]", cell)
        is_extra = OF_MANAGEMENT.fullmatch(heading) or not OF_SERVICE.fullmatch(heading)
        if (field or not is_extra) and any(map(DATE.fullmatch, words)):
            raise ValueError("a date is not under `enrolled_from` or `enrolled_until`")
        if field and ("\ufffd" in cell or "#" in cell.split()):
            raise ValueError("a name is not UTF-8, or has a `#` in it")
        if field:
            row[field] = " ".join(cell.split())
    if row.get("enrolled_until", NEVER.isoformat()) < row.get("enrolled_from", ""):
        raise ValueError("its enrolled_until is before its enrolled_from")
    return row


def add_row(listed: dict[str, v.Json], row: v.Json) -> None:
    """A key that stands alone adds nothing to another row of that key."""
    kept = listed.setdefault(row["key"], row)
    if len(kept) > 1 and len(row) > 1 and kept != row:
        raise ValueError("its key has other names or dates in an earlier row")
    kept.update(row)


class Files:
    """A bundle's files by their paths within it, whether it is packed or not."""

    def __init__(self, path: Path) -> None:
        self.folder, self.zip = path, None if path.is_dir() else zipfile.ZipFile(path)
        if self.zip:
            names = [name for name in self.zip.namelist() if not name.endswith("/")]
        else:
            files = (file for file in path.rglob("*") if file.is_file())
            names = [file.relative_to(path).as_posix() for file in files]
        names = sorted(name for name in names if LITTER.isdisjoint(name.split("/")))
        manifests = [it for it in names if it.split("/")[-1] == "fleet.json"]
        if len(manifests) != 1:
            raise ValueError(f"{path} is no fleet's bundle: it needs one fleet.json")
        root = manifests[0].removesuffix("fleet.json")
        self.names = {name.removeprefix(root): name for name in names}
        if len(self.names) < len(names):
            raise ValueError(f"{path} holds two files of one name")

    def open(self, name: str) -> IO[bytes]:
        """A file that is not there is empty."""
        if name not in self.names:
            return io.BytesIO()
        if self.zip:
            return self.zip.open(self.names[name])
        return (self.folder / self.names[name]).open("rb")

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
    key_label: str


class Fleet:
    """The checks of the bundle as a whole."""

    def __init__(self, files: Files, key_file: Path | None, authority: Path | None):
        self.files, self.authority = files, authority
        self.manifest: v.Json = json.loads(files.read("fleet.json"))
        self.period = Span(*(time_of(self.manifest[it]) for it in ("since", "until")))
        if self.manifest["v"] != 1 or not self.period.lasts():
            raise ValueError("it is not of version 1, or its period is empty")
        if key_file:
            keys = read_keys(key_file, self.period)
        else:
            keys = [Enrolled.of(row, self.period) for row in self.manifest["keys"]]
        self.machines = {it.key: it for it in keys[::-1] if v.is_of_a_machine(it.key)}
        self.collectors = {it.key: it for it in keys if it.key.startswith(v.COLLECTOR)}
        if not any(machine.duty.lasts() for machine in self.machines.values()):
            raise ValueError(f"{key_file or 'it'} enrols no machine for the period")
        self.digest_times: list[datetime] = []
        self.digested: dict[str, list[Claim]] = defaultdict(list)
        policies = (it for it in files.names if it.startswith("policies/"))
        self.policies = {it for it in policies if it == f"policies/{files.hash(it)}"}
        bodies = (it for it in files.names if it.endswith(".bodies.jsonl"))
        self.has_bodies = any(any(files.lines(name)) for name in bodies)

    def machine_with(self, key_label: str) -> Enrolled:
        """A key that is not enrolled stands for itself, and has no duty."""
        known = (it for it in self.machines.values() if label_of(it.key) == key_label)
        return next(
            known, Enrolled("", key_label, Span(LONG_AGO, NEVER), Span(NEVER, NEVER))
        )

    def checks(self) -> Iterator[tuple[str, Faults]]:
        """Whom each check is of. Each rests on those before it having run."""
        yield "(bundle)", self.check_files()
        if self.collectors:
            yield "(bundle)", self.check_signature()
            yield "(digests)", self.check_digests()
            yield "(digests)", self.check_digests_span_the_period()
        logs = [Log(self, entry) for entry in self.manifest["logs"]]
        for absent in sorted(self.digested.keys() - {log.id for log in logs}):
            machine = self.machine_with(self.digested[absent][-1].key_label)
            yield machine.name, self.check_absence(absent, machine)
        for log in logs:
            yield log.machine.name, log.check()
        for machine in (it for it in self.machines.values() if it.duty.lasts()):
            own = (it for it in logs if machine in it.owners and it.began < NEVER)
            in_order = sorted(own, key=lambda log: log.began)
            yield machine.name, self.check_coverage(machine, in_order)
            yield machine.name, self.check_wiring(machine.duty, in_order)

    def check_files(self) -> Faults:
        listed = self.manifest["files"]
        logs = {entry["log"] for entry in self.manifest["logs"]}
        for name in sorted({*listed, *self.files.names} - {"fleet.json", "fleet.note"}):
            segment = SEGMENT.fullmatch(name)
            if name not in self.files.names:
                yield "altered", f"{name} is missing", None
            elif name in listed and self.files.hash(name) != listed[name]:
                yield "altered", f"{name} does not match its hash", None
            elif name not in listed and not (segment and segment[1] in logs):
                yield "altered", f"{name} is not in the manifest", None

    def check_signature(self) -> Faults:
        if "fleet.note" in self.files.names:
            note = v.notes_in(self.files.read("fleet.note"))[0]
            if not note.signer("tallygate-fleet-bundle/v1", self.collectors):
                yield "altered", "no enrolled collector signed fleet.note", None
            elif note.lines[1:] != [self.files.hash("fleet.json")]:
                yield "altered", "fleet.json does not match its signature", None

    def check_digests(self) -> Faults:
        link, last = None, self.period.since
        for name in fnmatch.filter(self.files.names, "digests/*.note"):
            note = v.notes_in(self.files.read(name))[0]
            if not note.signer("tallygate-digest/v1", self.collectors):
                yield "altered", f"no enrolled collector signed {name}", None
                continue
            at, previous = time_of(note.lines[1]), note.lines[2]
            if name != f"digests/{at.date()}.note":
                yield "altered", f"{name} was signed on {at.date()}", None
            if link and previous != link:
                yield "altered", f"the digest before {name} is gone", Span(last, at)
            if not self.stamp_agrees(name):
                yield "altered", f"{name} has a bad time stamp", None
            link, last = f"{at.date()} {blake3(note.text().encode()).hexdigest()}", at
            self.digest_times.append(at)
            for log, count, head, key_label in map(str.split, note.lines[4:]):
                self.digested[log].append(Claim(int(count) - 1, head, at, key_label))

    def stamp_agrees(self, digest: str) -> bool:
        if (stamp := digest.removesuffix("note") + "tsr") not in self.files.names:
            return True
        imprint, reply = sha256(self.files.read(digest)), self.files.read(stamp)
        if not self.authority:
            return imprint.digest() in reply
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "stamp.tsr")).write_bytes(reply)
            command = ["openssl", "ts", "-verify", "-digest", imprint.hexdigest()]
            command += ["-in", str(file), "-CAfile", str(self.authority)]
            openssl = subprocess.run(command, capture_output=True, check=False)
        return openssl.returncode == 0

    def check_digests_span_the_period(self) -> Faults:
        since, until = hull([it.duty for it in self.collectors.values()])
        if since < until:
            if not self.digest_times:
                yield "no_digest", "there is none", Span(since, until)
                return
            if (first := min(self.digest_times)).date() > since.date():
                yield "no_digest", "the first is too late", Span(since, first)
            if (last := max(self.digest_times)) < until:
                yield "no_digest", "the last is too early", Span(last, until)

    def check_absence(self, log: str, machine: Enrolled) -> Faults:
        since, until = self.period
        closing = min((at for at in self.digest_times if at >= until), default=NEVER)
        was_there = any(since < claim.at <= closing for claim in self.digested[log])
        if was_there or machine.duty.lasts():
            yield "dropped", f"the digests name a log {log} that is gone", self.period

    def check_coverage(self, machine: Enrolled, logs: list["Log"]) -> Faults:
        since, until = machine.duty
        # A machine that is retired cannot sign afterwards, so its last day will do.
        is_enough = until - LAST_DAY if until == machine.dates.until else until
        if not logs:
            yield "silent", "it has no log", machine.duty
        elif logs[0].held.start == 0 and logs[0].began.date() > since.date():
            yield (
                "silent",
                "its log had not begun",
                Span(since, min(logs[0].began, until)),
            )
        for log, successor in zip_longest(logs, logs[1:]):
            signed = log.signed_until(machine)
            if signed >= is_enough or log.began >= until:
                continue
            if successor and successor.began >= max(since, signed):
                stretch = Span(max(since, signed), min(successor.began, until))
                yield "gap", f"it started a new log, {successor.id}", stretch
            elif not (successor and signed < since):
                is_silent = time_of(self.manifest["made"]) - log.heard >= SILENCE
                cause = "silent" if is_silent else "not_yet_shipped"
                stretch = Span(max(since, signed), until)
                yield cause, "no checkpoint covers this stretch", stretch

    def check_wiring(self, duty: Span, logs: list["Log"]) -> Faults:
        since: dict[str, datetime] = {}
        stretches = []
        for event in (event for log in logs for event in log.events):
            if "unwired" in event:
                since.setdefault(event["unwired"], time_of(event["at"]))
            if (host := event.get("wired")) in since:
                stretches.append((host, since.pop(host), time_of(event["at"])))
        for host, first, last in stretches + [(*it, NEVER) for it in since.items()]:
            if duty.meets(Span(first, last)):
                stretch = Span(max(first, duty.since), min(last, duty.until))
                yield "hook_removed", f"{host} ran without the hook", stretch

    def unproved(self) -> Iterator[str]:
        stamps = len(fnmatch.filter(self.files.names, "digests/*.tsr"))
        if not self.collectors:
            yield "No collector is enrolled, so a machine could have rewritten its log."
        if not self.collectors or "fleet.note" not in self.files.names:
            yield "Nobody vouches for the manifest, or for the lines in outside.jsonl."
        if stamps and not self.authority:
            yield "Without --authority, nothing shows who made the time stamps."
        if stamps < len(self.digest_times):
            yield f"Of {len(self.digest_times)} digests, {stamps} have a time stamp."
        if not self.has_bodies:
            yield "The bundle holds no bodies, so it does not show what the calls were."


class Log:
    """The checks of one log."""

    def __init__(self, fleet: Fleet, entry: v.Json) -> None:
        self.fleet, self.files, self.entry = fleet, fleet.files, entry
        self.id, self.machine = entry["log"], fleet.machine_with(entry["key"])
        self.held = range(entry["first"], entry["end"])
        self.own = range(entry["from"], entry["to"])
        self.heard = time_of(entry["heard"]) if entry["heard"] else LONG_AGO
        # These are known once it has been checked.
        self.began, self.owners = NEVER, [self.machine]
        self.checkpoints: list[Claim] = []
        self.events: list[v.Json] = []

    def check(self) -> Faults:
        for problem in self.entry["problems"]:
            cause = CAUSE_OF_FAULT.get(problem.get("fault"), "altered")
            yield cause, f"in the bucket, {problem['detail']}", None
        checkpoints, unsound = self.read_checkpoints()
        if unsound:
            yield "bad_signature", f"no enrolled key signed {unsound} checkpoints", None
        signers = {claim.key_label for claim in checkpoints} - {self.entry["key"]}
        self.owners += map(self.fleet.machine_with, signers)
        digested = self.fleet.digested[self.id]
        chain = Chain(self, {claim.seq for claim in checkpoints + digested})
        yield from chain.check()
        yield from self.check_claims("a checkpoint", checkpoints, chain)
        if any(self.own.stop <= claim.seq < self.held.stop for claim in digested):
            digested = [claim for claim in digested if claim.seq < self.held.stop]
        yield from self.check_claims("a digest", digested, chain)
        yield from self.check_start(chain)
        yield from self.check_bodies(chain)
        yield from self.check_dates(chain.calls)
        self.began, self.checkpoints = chain.began, checkpoints
        self.events = sorted(chain.events, key=lambda event: event["seq"])

    def signed_until(self, machine: Enrolled) -> datetime:
        own = (it for it in self.checkpoints if it.key_label == label_of(machine.key))
        return max(map(self.vouched_by, own), default=LONG_AGO)

    def vouched_by(self, checkpoint: Claim) -> datetime:
        """Up to when it shows that the machine wrote nothing more."""
        stops_short = checkpoint.seq + 1 < self.own.stop
        if stops_short and checkpoint.at >= self.fleet.period.until:
            return LONG_AGO
        return min(checkpoint.at, self.heard)

    def read_checkpoints(self) -> tuple[list[Claim], int]:
        """The sound ones, and the number of the others."""
        notes = v.notes_in(self.files.read(f"logs/{self.id}/checkpoints.txt"))
        sound = []
        for note in notes:
            key = note.signer("tallygate-chain/v1", self.fleet.machines)
            if key and note.lines[1] == self.id:
                _, _, count, head, at = note.lines
                sound.append(Claim(int(count) - 1, head, time_of(at), label_of(key)))
        return sound, sum(note != v.Note() for note in notes) - len(sound)

    def check_claims(self, source: str, claims: list[Claim], chain: "Chain") -> Faults:
        def cause_of(claim: Claim) -> str | None:
            if claim.seq not in self.held:
                return "dropped"
            # A receipt that is missing within the chain has been named already.
            agrees = chain.hashes.get(claim.seq, claim.hash) == claim.hash
            return None if agrees else "rewritten"

        since = self.fleet.period.since
        for cause, group in groupby(sorted(claims), cause_of):
            run = list(group)
            if cause:
                what = f"{source} names a receipt {run[0].seq} that is not in the chain"
                yield cause, what, Span(min(since, run[0].at), run[-1].at)
            since = chain.times.get(run[-1].seq, since)

    def check_start(self, chain: "Chain") -> Faults:
        duty = hull([it.duty for it in self.owners])
        stretch = Span(duty.since, min(chain.began, duty.until))
        if self.held.start and duty.meets(stretch):
            kept = max((it.get("first_kept", 0) for it in chain.events), default=0)
            cause = "pruned" if kept >= self.held.start else "dropped"
            yield cause, f"the receipts before {self.held.start} are gone", stretch

    def check_bodies(self, chain: "Chain") -> Faults:
        removals = [it for it in chain.events if it["kind"] in ("erasure", "prune")]
        left_out = [] if self.fleet.has_bodies else self.entry["without_bodies"]

        def cause_of(seq: int) -> str | None:
            if removal := v.removal_of(seq, removals):
                return removal
            is_excused = any(first <= seq < end for first, end in left_out)
            return None if is_excused else "body_missing"

        for cause, group in groupby(chain.without_body, cause_of):
            seqs = list(group)
            times = [chain.without_body[seq] for seq in seqs]
            stretch = Span(min(times), max(times))
            if cause:
                what = f"bodies are gone from receipt {seqs[0]} on, {len(seqs)} in all"
                yield cause, what, stretch

    def check_dates(self, calls: list[datetime]) -> Faults:
        since, until = hull([it.dates for it in self.owners])
        if calls and min(calls) < since:
            yield (
                "not_enrolled",
                "it made calls earlier",
                Span(min(calls), min(since, max(calls))),
            )
        if calls and max(calls) - LAST_DAY >= until:
            yield (
                "not_enrolled",
                "it made calls later",
                Span(max(until, min(calls)), max(calls)),
            )


class Chain:
    """One pass over a log's receipts. It keeps only what the other checks need."""

    def __init__(self, log: Log, claimed: set[int]) -> None:
        self.log, self.claimed, self.period = log, claimed, log.fleet.period
        self.hashes: dict[int, str] = {}
        self.times: dict[int, datetime] = {}
        self.without_body: dict[int, datetime] = {}
        self.policies: dict[str, Span] = {}
        self.calls: list[datetime] = []  # The times of the period's first and last.
        self.began = NEVER
        outside = log.files.lines(f"logs/{log.id}/outside.jsonl")
        self.events = [it for it in map(v.receipt_of, outside) if it]
        # What the next line must continue. After a bad line there is no hash to follow.
        self.due, self.at = log.held.start, self.period.since
        self.prev = None if self.due else "0" * 64
        self.torn: str | None = None
        self.last_active: datetime | None = None
        self.is_misdated = False

    def check(self) -> Faults:
        files, folder = self.log.files, f"logs/{self.log.id}/"
        for name in (it for it in files.names if it.startswith(folder)):
            if name.endswith(".receipts.jsonl"):
                lines = files.lines(name.replace(".receipts.", ".bodies."))
                bodies = Counter(blake3(line).hexdigest() for line in lines)
                faults = list(self.check_segment(name, bodies))
                yield from faults
                # A lost receipt leaves its body over too, and has been named.
                if bodies.total() and not faults:
                    yield "altered", f"a body beside {name} is no receipt's", None
        yield from self.check_reached(self.log.held.stop, self.period.until)
        end, head = self.log.held.stop, self.log.entry["hash"]
        if self.due > end or (self.due == end and head not in (None, self.prev)):
            yield "rewritten", "the chain does not end as the manifest says", None
        for policy, span in self.policies.items():
            if f"policies/{policy}" not in self.log.fleet.policies:
                yield "bad_policy", f"the policy {policy} is gone or altered", span

    def check_segment(self, name: str, bodies: Counter[str]) -> Faults:
        for number, line in enumerate(self.log.files.lines(name), 1):
            if not line.endswith(b"\n"):
                self.torn = blake3(line).hexdigest()
            elif receipt := v.receipt_of(line):
                at = time_of(receipt["at"])
                yield from self.check_link(receipt, at)
                yield from self.check_date(receipt["seq"], at)
                yield from self.check_gap(receipt, at)
                self.keep(receipt, at, bodies)
            else:
                if self.prev or number == 1:
                    yield "rewritten", f"line {number} of {name} is altered", None
                self.due, self.prev = self.due + 1, None

    def check_reached(self, seq: int, at: datetime) -> Faults:
        if seq > self.due:
            what = f"receipts {self.due} to {seq - 1} are missing"
            yield "dropped", what, Span(min(self.at, at), at)

    def check_link(self, receipt: v.Json, at: datetime) -> Faults:
        seq = receipt["seq"]
        yield from self.check_reached(seq, at)
        is_linked = seq == self.due and receipt["prev"] == self.prev
        if (
            (receipt["log"], receipt["v"]) != (self.log.id, 1)
            or (self.prev and seq <= self.due and not is_linked)
            or self.torn not in (None, receipt.get("torn"))
        ):
            what = f"receipt {seq} does not follow from the line before"
            yield "rewritten", what, Span(min(self.at, at), at)
        self.due, self.at, self.prev, self.torn = seq + 1, at, receipt["hash"], None

    def check_date(self, seq: int, at: datetime) -> Faults:
        own, (since, until) = self.log.own, self.period
        is_misdated = (
            (seq not in own and since <= at < until)
            or (seq == own.start - 1 and at >= since)
            or (seq == own.stop and at < until)
        )
        if is_misdated and not self.is_misdated:
            yield "dropped", f"the manifest puts receipt {seq} outside the period", None
        self.is_misdated = is_misdated

    def check_gap(self, receipt: v.Json, at: datetime) -> Faults:
        """What a gap tells of happened after the last receipt that is no `open`, or `since`."""
        since = time_of(receipt["since"]) if "since" in receipt else at
        stretch = Span(min(self.last_active or at, since, at), at)
        if receipt["kind"] == "gap" and self.period.meets(stretch):
            yield "gap", f"receipt {receipt['seq']} says {receipt['cause']}", stretch
        if receipt["kind"] != "open":
            self.last_active = at

    def keep(self, receipt: v.Json, at: datetime, bodies: Counter[str]) -> None:
        seq = receipt["seq"]
        if self.began == NEVER:
            self.began = at
        if seq in self.claimed:
            self.hashes[seq], self.times[seq] = receipt["hash"], at
        if seq in self.log.own and (body := receipt.get("body")):
            if bodies[body]:
                bodies[body] -= 1
            else:
                self.without_body[seq] = at
        if receipt["kind"] == "call" and self.period.meets(Span(at, at)):
            self.calls = [min([at, *self.calls]), max([at, *self.calls])]
        if seq in self.log.own and (policy := receipt.get("policy")):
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
    fleet, is_complete = Fleet(Files(args.bundle), args.keys, args.authority), True
    for machine, faults in fleet.checks():
        for cause, detail, stretch in faults:
            when = f" ({stretch})" if stretch else ""
            print(v.harmless(f"{machine}: {cause}: {detail}{when}"))
            is_complete = False
    if not args.keys:
        print("The keys came with the evidence, so its maker could have made them.")
    for sentence in fleet.unproved():
        print(sentence)
    verdict = "complete" if is_complete else "NOT COMPLETE"
    print(f"The period from {fleet.period} UTC is {verdict}.")
    return 0 if is_complete else 1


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
