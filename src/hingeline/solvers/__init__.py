"""A solver is a generator of ever better iterates. The driver in `solve` decides when to stop."""
