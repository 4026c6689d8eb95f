"""scikit-learn's face on the solvers."""
