"""scikit-learn's face on the solvers and the table recipe."""
