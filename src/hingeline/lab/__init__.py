"""See a loss, check its gradient, and watch optimisers minimise it. docs/tutorial.md is the tour."""

from hingeline.lab.checking import GradientCheck, check_gradient, numerical_gradient
from hingeline.lab.objective import Objective
from hingeline.lab.optimisers import exact, gradient_descent, random_search, sgd
from hingeline.lab.play.window import Playground, playground
from hingeline.lab.plots.boundary import plot_boundary
from hingeline.lab.plots.landscape import plot_landscape
from hingeline.lab.plots.pictures import plot_losses, plot_templates
from hingeline.lab.plots.progress import plot_convergence, plot_history
from hingeline.lab.runs import Run
from hingeline.lab.sanity import check_zero_weights
from hingeline.lab.working import explain_scores
from hingeline.results.explanation import Explanation

__all__ = [
    "Explanation",
    "GradientCheck",
    "Objective",
    "Playground",
    "Run",
    "check_gradient",
    "check_zero_weights",
    "exact",
    "explain_scores",
    "gradient_descent",
    "numerical_gradient",
    "playground",
    "plot_boundary",
    "plot_convergence",
    "plot_history",
    "plot_landscape",
    "plot_losses",
    "plot_templates",
    "random_search",
    "sgd",
]
