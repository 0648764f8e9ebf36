"""This machine's measured limits, and how near a call comes to them."""

import os
import platform
import shlex
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from bench.cost import Cost


@dataclass(frozen=True)
class Machine:
    processor: str
    flops_per_second: float
    bytes_per_second: float
    cache_bytes: int

    def floor(self, cost: Cost) -> tuple[float, str]:
        """Returns the seconds that a call takes at the tighter limit, and that limit's name.

        Weights that fit in the last-level cache stay there, so memory does not limit them.
        """
        arithmetic = cost.flops / self.flops_per_second
        reading = cost.weight_bytes / self.bytes_per_second
        if cost.weight_bytes > self.cache_bytes and reading > arithmetic:
            return reading, "memory"
        return arithmetic, "FMA"


def measure(threads: int) -> Machine:
    """Compiles `probe.c` with the system's compiler and runs it."""
    compiler = shlex.split(os.environ.get("CC") or "cc")
    native = "-march=native" if platform.machine() == "x86_64" else "-mcpu=native"
    flags = ["-O2", native, "-ffp-contract=fast", "-pthread"]
    source = Path(__file__).with_name("probe.c")
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder) / "probe"
        subprocess.run([*compiler, *flags, source, "-o", probe], check=True)
        flops, bandwidth = subprocess.check_output([probe, str(threads)]).split()
    return Machine(_processor(), float(flops), float(bandwidth), _cache_bytes())


def _cache_bytes() -> int:
    """The largest cache that one core can use, or 0 where the system does not say."""
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max((int(size.read_text().rstrip("K\n")) * 1024 for size in sizes), default=0)


def _processor() -> str:
    with suppress(OSError):
        for line in Path("/proc/cpuinfo").read_text().splitlines():
            if line.startswith("model name"):
                return line.partition(":")[2].strip()
    return platform.machine()
