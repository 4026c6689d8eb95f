"""`newton` under a smooth penalty, and the descent loop that the proximal solvers share."""

from functools import partial

from hingeline.solvers.contract import SMOOTH_PENALTY, Solver
from hingeline.solvers.primal.lbfgs import lbfgs
from hingeline.solvers.primal.sample_start import from_a_sample
from hingeline.solvers.span import in_row_span

LBFGS = Solver("newton", partial(in_row_span, partial(from_a_sample, lbfgs)), needs=(SMOOTH_PENALTY,))
