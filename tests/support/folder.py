"""Files below a root, written so that a running daemon never sees half of a change."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class Folder:
    def __init__(self, root: Path) -> None:
        self.root = root

    def write(self, path: str, text: object) -> None:
        target = self.root / path
        try:
            target.write_bytes(os.fsencode(f"{text}\n"))
        except FileNotFoundError:
            target.parent.mkdir(parents=True)
            target.write_bytes(os.fsencode(f"{text}\n"))

    def replace(self, path: str, text: object) -> None:
        """For a file that a running daemon reads."""
        self.write(f"{path}.new", text)
        (self.root / f"{path}.new").rename(self.root / path)

    def read(self, path: str) -> str:
        return (self.root / path).read_text(errors="surrogateescape").strip()

    def link(self, path: str, target: str) -> None:
        source = self.root / path
        source.parent.mkdir(parents=True, exist_ok=True)
        (self.root / target).mkdir(parents=True, exist_ok=True)
        source.symlink_to(os.path.relpath(self.root / target, source.parent))

    @contextmanager
    def creating(self, path: str) -> Iterator["Folder"]:
        """A new folder, which appears at the path once it has been filled."""
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=self.root))
        draft.chmod(0o755)
        yield Folder(draft)
        draft.rename(self.root / path)

    def remove(self, path: str) -> None:
        """Take a folder away in one step."""
        doomed = tempfile.mkdtemp(dir=self.root)
        (self.root / path).rename(doomed)
        # The daemon may be finishing a write in there.
        shutil.rmtree(doomed, ignore_errors=True)

    @contextmanager
    def marked(self, path: str, text: object = "") -> Iterator[None]:
        """The file exists for the length of the block."""
        self.replace(path, text)
        try:
            yield
        finally:
            (self.root / path).unlink(missing_ok=True)
