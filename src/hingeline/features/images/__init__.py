"""Pictures as features: one module for each extractor, and what they share."""
