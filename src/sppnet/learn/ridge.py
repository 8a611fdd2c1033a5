"""Ridge regression on long feature vectors, solved in the dual."""

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache

import numpy as np

_MOST_SWEEPS = 30
_TOLERANCE = 0.01  # of the targets' size


def left_out(
    gram: np.ndarray, targets: np.ndarray, penalties: Sequence[float]
) -> Iterator[np.ndarray]:
    """For each penalty, what a fit to all the other rows would predict for each row.

    `gram` holds the products of the rows. The intercept is not penalised.
    """
    gram = gram - gram.mean(0) - gram.mean(1, keepdims=True) + gram.mean()
    # The intercept is a constant direction of the rows, which no penalty should shrink.
    values, vectors = np.linalg.eigh(gram - 1 / len(gram))
    values, vectors = values[1:], vectors[:, 1:]
    projected, squares = vectors.T @ targets, vectors * vectors
    for penalty in penalties:
        shrink = 1 / (values + penalty)
        yield targets - vectors @ (shrink[:, None] * projected) / (squares @ shrink)[:, None]


def fit_ridge(
    rows: Callable[[np.ndarray], np.ndarray], targets: np.ndarray, penalty: float, block: int = 2000
) -> tuple[np.ndarray, np.ndarray]:
    """The (features, targets) weights, and the intercepts.

    `rows` gives those at some places. One block is solved exactly. More are solved in turn until
    they agree, so that time and memory grow only with the number of rows.
    """
    rng = np.random.default_rng(0)
    blocks = np.array_split(rng.permutation(len(targets)), -(-len(targets) // block))
    inverses: dict[int, np.ndarray] = {}
    fetch = lru_cache(1)(lambda number: rows(blocks[number]))  # a single block is made once
    mean = np.sum([fetch(number).sum(0) for number in range(len(blocks))], 0) / len(targets)
    usual, targets = targets.mean(0), targets - targets.mean(0)
    duals, weights = np.zeros_like(targets), np.zeros((len(mean), len(usual)), targets.dtype)
    for _ in range(_MOST_SWEEPS if len(blocks) > 1 else 1):
        error = 0.0
        for number in rng.permutation(len(blocks)).tolist():
            places, x = blocks[number], fetch(number) - mean
            if number not in inverses:
                inverses[number] = np.linalg.inv(x @ x.T + penalty * np.eye(len(x), dtype=x.dtype))
            residual = targets[places] - x @ weights - penalty * duals[places]
            step = inverses[number] @ residual
            duals[places] += step
            weights += x.T @ step
            error += np.square(residual).sum()
        if error < _TOLERANCE**2 * np.square(targets).sum():
            break
    return weights, usual - mean @ weights
