"""Races against the peers. `python -m benchmarks` runs the main one; docs/benchmarks.md lists the rest."""

import os

os.environ.setdefault("HINGELINE_CACHE_MB", "0")  # a second run must do the same work
