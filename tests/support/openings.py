"""Counts how often other programs open a file."""

import ctypes
import os
import struct
from pathlib import Path

IN_CLOSE_NOWRITE, IN_OPEN = 0x10, 0x20
EVENT = struct.Struct("iIII")


class Openings:
    """It follows the file as it is now, and not one that replaces it."""

    def __init__(self, path: Path) -> None:
        libc = ctypes.CDLL(None, use_errno=True)
        self.seen = 0
        # procfs drops a watch along with its caches, unless the file is held.
        self.held = os.open(path, os.O_PATH)
        self.fd: int = libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC)
        # The kernel merges equal events that follow each other, so the closes keep the openings apart.
        if self.fd < 0 or libc.inotify_add_watch(self.fd, os.fsencode(path), IN_OPEN | IN_CLOSE_NOWRITE) < 0:
            raise OSError(ctypes.get_errno(), f"cannot watch {path}")

    def count(self) -> int:
        while True:
            try:
                events = os.read(self.fd, 1024 * EVENT.size)
            except BlockingIOError:
                return self.seen
            self.seen += sum(bool(mask & IN_OPEN) for _, mask, _, _ in EVENT.iter_unpack(events))

    def close(self) -> None:
        os.close(self.fd)
        os.close(self.held)
