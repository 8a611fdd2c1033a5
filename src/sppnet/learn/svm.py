"""A linear SVM with the hinge loss, by dual coordinate descent (Hsieh et al., 2008)."""

from dataclasses import dataclass

import numba
import numpy as np

from sppnet.jit import kernel

_MOST_SWEEPS = 20_000  # most are over a few rows


@dataclass(frozen=True)
class Svm:
    weights: np.ndarray  # (D,)
    bias: float
    duals: np.ndarray  # (N,) from which a later fit can start


def fit_svm(
    features: np.ndarray,
    positive: np.ndarray,
    costs: np.ndarray,
    *,
    bias_feature: float = 1.0,
    duals: np.ndarray | None = None,
    tolerance: float = 0.01,
) -> Svm:
    """Minimise |w|^2 / 2 + the sum of each row's cost times its hinge loss.

    `features` is (N, D) float32, and the others (N,). As in LIBLINEAR, the bias is the weight of
    one more feature, so a larger `bias_feature` penalises it less. `tolerance` is in margins.
    """
    signs, costs = np.where(positive, 1.0, -1.0), np.asarray(costs, np.float64)
    duals = np.zeros(len(signs)) if duals is None else duals.clip(0, costs)
    pull = (duals * signs).astype(np.float32)
    weights = np.append(pull @ features, np.float32(pull.sum() * bias_feature))
    curvatures = np.einsum("nd,nd->n", features, features) + bias_feature**2
    slopes, rng = np.zeros(len(signs)), np.random.default_rng(0)
    active = everything = np.arange(len(signs))
    for _ in range(_MOST_SWEEPS):
        order = rng.permutation(active)
        problem = features, float(bias_feature), signs, costs, curvatures
        worst = _sweep(*problem, order, duals, weights, slopes)
        if worst > tolerance:  # rows that press hard against a bound sit out for a while
            idle = ((duals == 0) & (slopes > worst)) | ((duals == costs) & (slopes < -worst))
            active = active[~idle[active]]
        elif len(active) == len(everything):
            break
        else:
            active = everything
    return Svm(weights[:-1], float(weights[-1] * bias_feature), duals)


@kernel
def _sweep(
    features: np.ndarray,
    bias_feature: float,
    signs: np.ndarray,
    costs: np.ndarray,
    curvatures: np.ndarray,
    order: np.ndarray,
    duals: np.ndarray,
    weights: np.ndarray,
    slopes: np.ndarray,
) -> float:
    """Optimise each dual in turn. Returns the steepest slope along which one could move."""
    worst = 0.0
    for n in order:
        row = features[n]
        slopes[n] = signs[n] * (_dot(row, weights) + bias_feature * weights[-1]) - 1
        best = min(max(duals[n] - slopes[n] / curvatures[n], 0.0), costs[n])
        if best != duals[n]:
            worst = max(worst, abs(slopes[n]))
            step = np.float32((best - duals[n]) * signs[n])
            for d in range(len(row)):
                weights[d] += step * row[d]
            weights[-1] += step * bias_feature
            duals[n] = best
    return worst


@numba.njit(fastmath={"reassoc", "contract"})  # a sum in any order can be vectorised
def _dot(row: np.ndarray, weights: np.ndarray) -> np.float32:
    total = np.float32(0)
    for d in range(len(row)):
        total += row[d] * weights[d]
    return total
