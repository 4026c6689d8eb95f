"""The compiled parts of one SGD step. Each touches only the rows of W that `columns` names.

A step's size is carried as its inverse, the stiffness: 0 is a free move, and infinity no move at all.
`decays` are the columns' shares of the L2 strength.

The default stiffness is AdaGrad's (Duchi, Hazan and Singer 2011) in the column's own unit, plus all the decay
so far, which ends in Pegasos's step of 1/(λt) (Shalev-Shwartz, Singer and Srebro 2007).
"""

import math
from typing import Any

from hingeline.jit import kernel
from hingeline.lanes import load, store, total, zeros

# What `memory` holds for each column, side by side so that one cache line brings it all.
UNIT, SQUARES, DECAY, STIFFNESS, VISITS = range(5)
MEMORY_WIDTH = 5


@kernel
def look_ahead(columns: Any, decays: Any, memory: Any, W: Any, decayed: Any, steps: Any, width: Any) -> None:
    """The weights after this step's decay, and each column's step size, if the stiffness stays as it was."""
    for place in range(len(columns)):
        stiffness = memory[columns[place], STIFFNESS]
        steps[place] = 1 / (stiffness + decays[place]) if stiffness + decays[place] > 0 else 0.0
    for place in range(len(columns)):
        kept = 1 - steps[place] * decays[place]
        for k in range(0, W.shape[1], len(width)):
            store(decayed, place, k, kept * load(W, columns[place], k, width))


@kernel
def adapt(columns: Any, decays: Any, memory: Any, gradient: Any, stiffness: Any, width: Any) -> None:
    """Remember this gradient, and give each column its default stiffness."""
    for place in range(len(columns)):
        j, squares = columns[place], zeros(gradient, width)
        for k in range(0, gradient.shape[1], len(width)):
            squares += load(gradient, place, k, width) * load(gradient, place, k, width)
        memory[j, SQUARES] += total(squares)
        adagrad = memory[j, UNIT] * math.sqrt(memory[j, SQUARES]) if memory[j, SQUARES] > 0 else 0.0
        stiffness[place] = adagrad + memory[j, DECAY]
        memory[j, DECAY] += decays[place]
        memory[j, STIFFNESS] = stiffness[place] + decays[place]


@kernel
def move(columns: Any, decays: Any, stiffness: Any, gradient: Any, W: Any, width: Any) -> None:
    """A step against the gradient, then the L2 penalty's proximal step, which cannot overshoot."""
    for place in range(len(columns)):
        if stiffness[place] + decays[place] > 0:
            j, step = columns[place], 1 / (stiffness[place] + decays[place])
            kept = 1 - step * decays[place]
            for k in range(0, W.shape[1], len(width)):
                store(W, j, k, kept * load(W, j, k, width) - step * load(gradient, place, k, width))


@kernel
def average(columns: Any, recency: float, memory: Any, W: Any, mean: Any, width: Any) -> None:
    """Polynomial-decay averaging (Shamir and Zhang 2013), on each column's own count of steps."""
    for j in columns:
        rate = recency / (memory[j, VISITS] + recency)
        memory[j, VISITS] += 1
        for k in range(0, W.shape[1], len(width)):
            before = load(mean, j, k, width)
            store(mean, j, k, before + rate * (load(W, j, k, width) - before))
