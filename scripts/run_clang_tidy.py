"""Runs clang-tidy on each source of a build once, in parallel.

A SIMD file is compiled for several instruction sets; it is checked as the last of them.
"""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def main(build: Path, wanted: list[str]) -> int:
    tracked = subprocess.check_output(["git", "ls-files", *wanted], cwd=ROOT, text=True)
    sources = {str(ROOT / name) for name in tracked.splitlines()}
    entries = json.loads((build / "compile_commands.json").read_text())
    commands = {entry["file"]: entry for entry in entries if entry["file"] in sources}

    with tempfile.TemporaryDirectory() as database:
        Path(database, "compile_commands.json").write_text(json.dumps(list(commands.values())))

        def passes(source: str) -> bool:
            command = ["clang-tidy-19", "--quiet", "-p", database, source]
            result = subprocess.run(command, capture_output=True, text=True)
            if result.returncode != 0:
                print(result.stdout or result.stderr, flush=True)
            return result.returncode == 0

        with ThreadPoolExecutor(os.cpu_count()) as pool:
            failures = list(pool.map(passes, commands)).count(False)
    print(f"clang-tidy: {failures} of {len(commands)} files have findings")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
