"""A solver is a generator of ever better iterates. `choice` picks solvers, and `driver` runs them."""
