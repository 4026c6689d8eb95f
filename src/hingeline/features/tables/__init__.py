"""Columns of a table as features: what each column is, and how each kind is encoded."""
