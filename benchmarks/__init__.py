"""Races against the peers. `python -m benchmarks` runs the main one; docs/benchmarks.md lists the rest."""
