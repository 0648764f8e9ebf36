"""`python -m bench.export NAME...` builds the named models, carrying on past any that fail."""

import sys
import traceback

from bench.export.recipes import build


def main() -> int:
    status = 0
    for name in sys.argv[1:]:
        try:
            build(name)
        except Exception:  # noqa: BLE001
            traceback.print_exc()
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
