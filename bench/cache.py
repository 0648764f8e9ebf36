"""Where models and reference outputs are kept, and how they are written safely."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MODEL_FILE = "model.onnx"
SOURCE_FILE = "source.txt"
TOKENS_FILE = "tokens.npy"


def root() -> Path:
    default = Path.home() / ".cache" / "azolla" / "bench"
    return Path(os.environ.get("AZOLLA_BENCH_CACHE") or default).resolve()


def model_path(name: str) -> Path:
    return root() / name / MODEL_FILE


def model_source(name: str) -> str:
    """Says where the model's weights came from and what exported it."""
    return (root() / name / SOURCE_FILE).read_text().strip()


@contextmanager
def staged(target: Path) -> Iterator[Path]:
    """Yields a path at which to build a file or folder, which becomes `target` on success."""
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = Path(tempfile.mkdtemp(prefix=".partial-", dir=target.parent))
    try:
        yield scratch / target.name
        (scratch / target.name).replace(target)
    finally:
        shutil.rmtree(scratch)


@contextmanager
def locked(name: str) -> Iterator[None]:
    """Keeps two processes from building the same entry at once."""
    folder = root() / ".locks"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / name).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
