"""Starts the native `azolla` program, which lies in the package beside the library."""

import os
import signal
import sys
from pathlib import Path

from . import _core

PROGRAM = Path(_core.__file__).parent / "bin" / "azolla"


def main() -> None:
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(PROGRAM, ["azolla", *sys.argv[1:]])


if __name__ == "__main__":
    main()
