"""Runs a program while a folder is read-only and ignores letter case, as a disk of macOS does.

    unshare --map-root-user --mount python3 caseless_disk.py FOLDER PROGRAM [ARGUMENT...]

It answers the kernel's FUSE requests itself, as linux/fuse.h lays them out, and needs no library.
"""

from __future__ import annotations

import errno
import os
import struct
import subprocess
import sys
import threading

LOOKUP, GETATTR, OPEN, READ, INIT, OPENDIR, READDIR = 1, 3, 14, 15, 26, 27, 28
UNANSWERED = {2, 36, 42}  # FORGET, INTERRUPT, BATCH_FORGET
ALWAYS_FINE = {18, 25, 29}  # RELEASE, FLUSH, RELEASEDIR
REQUEST = struct.Struct("=IIQQ16x")


def attributes(path: str) -> bytes:
    found = os.stat(path)
    times = (int(found.st_atime), int(found.st_mtime), int(found.st_ctime))
    owner = (found.st_mode, found.st_nlink, found.st_uid, found.st_gid)
    return struct.pack(
        "=6Q12x4I12x", found.st_ino, found.st_size, found.st_blocks, *times, *owner
    )


def listing(path: str, start: int) -> bytes:
    """The one entry at `start`, after which the kernel asks for the next."""
    for name in sorted(os.listdir(path))[start : start + 1]:
        found, spelled = os.stat(f"{path}/{name}"), os.fsencode(name)
        head = struct.pack(
            "=QQII", found.st_ino, start + 1, len(spelled), found.st_mode >> 12
        )
        return head + spelled + bytes(-len(spelled) % 8)
    return b""


def answer(paths: list[str], operation: int, node: int, body: bytes) -> bytes:
    """A node's number is one more than its place in `paths`."""
    path = paths[node - 1]
    if operation == INIT:
        return struct.pack("=4I2HI", 7, 22, 0, 0, 0, 0, 4096)
    if operation == LOOKUP:
        wanted = os.fsdecode(body.rstrip(b"\0")).lower()
        for name in os.listdir(path):
            if name.lower() == wanted:
                paths.append(f"{path}/{name}")
                return struct.pack("=4Q8x", len(paths), 0, 60, 60) + attributes(
                    paths[-1]
                )
        raise OSError(errno.ENOENT, wanted)
    if operation == GETATTR:
        return struct.pack("=Q8x", 60) + attributes(path)
    if operation in (OPEN, OPENDIR):
        return bytes(16)
    if operation in (READ, READDIR):
        start, size = struct.unpack_from("=8xQI", body)
        if operation == READDIR:
            return listing(path, start)
        with open(path, "rb") as file:
            return os.pread(file.fileno(), size, start)
    if operation in ALWAYS_FINE:
        return b""
    raise OSError(errno.ENOSYS, "not served")


def serve(device: int, root: str) -> None:
    paths = [root]
    while request := os.read(device, 1 << 17):
        _, operation, unique, node = REQUEST.unpack_from(request)
        if operation in UNANSWERED:
            continue
        try:
            error, reply = 0, answer(paths, operation, node, request[REQUEST.size :])
        except OSError as failure:
            error, reply = failure.errno or errno.EIO, b""
        os.write(device, struct.pack("=IiQ", 16 + len(reply), -error, unique) + reply)


def main() -> int:
    folder, *program = sys.argv[1:]
    # The open folder still leads to the files that the mount hides.
    hidden = f"/proc/self/fd/{os.open(folder, os.O_RDONLY)}"
    device = os.open("/dev/fuse", os.O_RDWR)
    options = (
        f"ro,fd={device},rootmode=40000,user_id={os.getuid()},group_id={os.getgid()}"
    )
    mount = [
        "mount",
        "--internal-only",
        "--no-canonicalize",
        "-t",
        "fuse",
        "-o",
        options,
    ]
    subprocess.run(
        [*mount, "caseless", folder], pass_fds=[device], check=True, timeout=30
    )
    threading.Thread(target=serve, args=(device, hidden), daemon=True).start()
    return subprocess.run(program, check=False).returncode


if __name__ == "__main__":
    sys.exit(main())
