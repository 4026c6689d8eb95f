"""See a loss, check its gradient, and watch optimisers minimise it. docs/tutorial.md is the tour."""

from hingeline.lab.checking import GradientCheck, check_gradient, numerical_gradient
from hingeline.lab.objective import Objective
from hingeline.lab.optimisers import exact, gradient_descent, random_search, sgd
from hingeline.lab.plots import plot_boundary, plot_convergence, plot_landscape, plot_losses, plot_templates
from hingeline.lab.runs import Run
from hingeline.lab.sanity import check_zero_weights
from hingeline.results.explanation import Explanation

__all__ = [
    "Explanation",
    "GradientCheck",
    "Objective",
    "Run",
    "check_gradient",
    "check_zero_weights",
    "exact",
    "gradient_descent",
    "numerical_gradient",
    "plot_boundary",
    "plot_convergence",
    "plot_landscape",
    "plot_losses",
    "plot_templates",
    "random_search",
    "sgd",
]
