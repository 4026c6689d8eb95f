"""From X and y to weights: checking, placing, solving and resuming."""
