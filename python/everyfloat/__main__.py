"""The `everyfloat` command."""

import os
import signal
import sys

from . import _native


def main() -> int:
    """Runs the program, and returns its exit code."""
    # The program answers Ctrl-C itself, with a partial report.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # Without a desktop session, Mesa's layer for choosing a display's GPU only prints complaints.
    if "XDG_RUNTIME_DIR" not in os.environ:
        os.environ["NODEVICE_SELECT"] = "1"
    return _native.run_command_line(sys.argv)


if __name__ == "__main__":
    sys.exit(main())
