"""Loads one library, saves its answer, and then times its work once for each line of input."""

import importlib.metadata
import json
import os
import sys
import time

import numpy as np

from bench.libraries.programs import PROGRAMS


def main(name: str, answer_path: str) -> None:
    # Whatever the library prints goes to standard error.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    work = PROGRAMS[name]()
    np.savez(answer_path, allow_pickle=False, **work())
    onnxruntime = sys.modules["onnxruntime"]
    facts = {
        "library": importlib.metadata.version(name),
        "onnxruntime": onnxruntime.__version__,
        "is_azolla": onnxruntime.get_build_info().startswith("Azolla"),
    }
    print(json.dumps(facts), file=replies, flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        work()
        print(time.perf_counter() - start, file=replies, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
