"""What is made from a model and its data."""
