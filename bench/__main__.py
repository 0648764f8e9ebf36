"""The entry point of `python -m bench`."""

import os
import sys

if __name__ == "__main__":
    # Set before NumPy loads, here and in each engine's process: its BLAS threads spin when idle.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"

    from bench.cli import main

    sys.exit(main())
