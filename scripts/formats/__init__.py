"""A package only so that mypy can tell its `compare` from that of the runtimes."""
