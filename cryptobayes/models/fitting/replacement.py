"""Replace a file only once its successor is whole, and survive a disk that fills up meanwhile."""

import contextlib
import io
import os
import stat
import uuid
from collections.abc import Buffer, Iterator
from pathlib import Path

# HDF5 may read its own records back, but never an array, and only arrays are larger than this.
_LARGEST_RECORD = 2**25


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[io.FileIO]:
    """Yield a draft for HDF5 to write, which then takes the place and permissions of ``path``."""
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with _Draft(draft, "x+") as file:
            if path.exists():
                draft.chmod(stat.S_IMODE(path.stat().st_mode))
            yield file
            if file.error is not None:
                raise file.error
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        reason = f"Nothing was saved ({error.strerror or error})"
        raise OSError(error.errno, reason, str(path)) from error
    finally:
        draft.unlink(missing_ok=True)


class _Draft(io.FileIO):
    """A file that notes a failed write in ``error``, and lets its writer finish regardless.

    HDF5 crashes the whole process when a write fails. Building the file in memory would avoid
    that too, but would need room for a second copy of a panel of several gigabytes.
    """

    def __init__(self, path: Path, mode: str) -> None:
        super().__init__(path, mode)
        self.error: OSError | None = None
        self._unwritten: list[tuple[int, bytes]] = []  # each with its position in the file

    def write(self, data: Buffer, /) -> int:
        content = memoryview(data).cast("B")
        start = self.tell()
        end = start + len(content)
        try:
            while self.error is None and self.tell() < end:
                super().write(content[self.tell() - start :])
        except OSError as error:
            self.error = error.with_traceback(None)
        if self.error is not None and len(content) <= _LARGEST_RECORD:
            self._unwritten.append((start, bytes(content)))
        self.seek(end)
        return len(content)

    def readinto(self, buffer: Buffer, /) -> int:
        target = memoryview(buffer).cast("B")
        start = self.tell()
        end = start + len(target)
        n_read = super().readinto(target) or 0
        if self.error is None:
            return n_read
        target[n_read:] = bytes(len(target) - n_read)
        for position, content in self._unwritten:
            low = max(start, position)
            high = min(end, position + len(content))
            if low < high:
                target[low - start : high - start] = content[low - position : high - position]
        self.seek(end)
        return len(target)

    def truncate(self, size: int | None = None, /) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = self.error or error
            return size or 0
