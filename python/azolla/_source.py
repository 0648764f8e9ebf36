"""Where a model comes from, and getting the same model again later or in another process."""

import contextlib
import dataclasses
import os
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from ._errors import InvalidArgument, NoSuchFile

# A file's device and inode, which say which file it is, then its size and time of change.
_Stamp = tuple[int, int, int, int]

# The library reads files up to this size into memory, and maps larger ones.
_MOST_UNMAPPED_BYTES = 4 << 20

# A model's own bytes under "", and each file of its external data under its location.
Files = dict[str, bytes]


def model_source(path_or_bytes: object) -> str | bytes:
    """A path as a str, or a model as bytes."""
    if isinstance(path_or_bytes, bytes | bytearray | memoryview):
        return bytes(path_or_bytes)
    if not isinstance(path_or_bytes, str | os.PathLike):
        raise TypeError(f"expected a path or bytes, got {type(path_or_bytes).__name__}")
    path = os.fsdecode(path_or_bytes)
    if "\0" in path:
        raise InvalidArgument("a path cannot hold a null character")
    return path


def _stamp(path: str) -> _Stamp | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


@dataclasses.dataclass(frozen=True)
class Origin:
    """The files that a session was loaded from, as they were then. Bytes have none."""

    path: str = ""
    stamps: dict[str, _Stamp | None] = dataclasses.field(default_factory=dict)

    @classmethod
    def of(cls, source: str | bytes, locations: Iterable[str]) -> "Origin":
        if isinstance(source, bytes):
            return cls()
        model = Path(source).absolute()
        paths = [str(model.parent / location if location else model) for location in locations]
        return cls(str(model), {path: _stamp(path) for path in paths})

    def is_unchanged(self) -> bool:
        stamps = self.stamps.items()
        return bool(stamps) and all(old and old == _stamp(path) for path, old in stamps)

    def check_not_overwritten(self) -> None:
        """A mapping outlives its file's removal or replacement, but follows what is written."""
        for path, old in self.stamps.items():
            new = _stamp(path)
            if old and new and old[2] > _MOST_UNMAPPED_BYTES and new[:2] == old[:2] and new != old:
                raise NoSuchFile(f"{path} has been overwritten since the model was loaded")


@contextlib.contextmanager
def source_again(origin: Origin, files: Files) -> Iterator[str | bytes]:
    """The same files if they are still there, so that processes share their pages; else copies."""
    if origin.is_unchanged():
        yield origin.path
    elif len(files) == 1:
        yield files[""]
    else:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            yield _write_files(files, Path(folder).resolve())


def _write_files(files: Files, folder: Path) -> str:
    model_name = f"{folder.name}.onnx"
    for location, contents in files.items():
        path = (folder / (location or model_name)).resolve()
        if not path.is_relative_to(folder):
            raise NoSuchFile(f'the external data "{location}" lies outside the model\'s folder')
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)
    return str(folder / model_name)
