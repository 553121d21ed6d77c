"""`python -m platforms NAME ARGS` runs that platform's Python with ARGS. `dev.py` starts it."""

import sys

from platforms import arm, windows

match sys.argv[1:]:
    case ["windows", *arguments]:
        sys.exit(windows.run(arguments))
    case ["arm", *arguments]:
        sys.exit(arm.run(arguments))
    case _:
        sys.exit("The platforms are windows and arm.")
