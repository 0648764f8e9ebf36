"""The peak resident memory of this process."""

import resource
import sys
from contextlib import suppress
from pathlib import Path


def reset_peak() -> None:
    """Lowers the recorded peak to what is resident now, where the system allows it."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def peak_bytes() -> int:
    """Counts mapped file pages too, so weights cost the same whether mapped or copied."""
    # Linux's getrusage would include the peak of the parent process.
    with suppress(OSError):
        for line in Path("/proc/self/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
