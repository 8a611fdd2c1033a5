"""The Muon optimiser (Jordan et al., 2024), arranged for small matrices on a CPU.

torch's own iterates on each whole matrix in bfloat16, which costs more than the heads' forward
pass, and far more where bfloat16 is emulated. This one iterates on the small Gram matrices,
stacked.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)  # repeated, it drives singular values toward 1
_ITERATIONS = 4


class Muon(torch.optim.Optimizer):
    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})
        for matrix in self.param_groups[0]["params"]:
            self.state[matrix]["momentum"] = torch.zeros_like(matrix)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            directions = []
            for matrix in group["params"]:
                momentum = self.state[matrix]["momentum"].lerp_(matrix.grad, 1 - _MOMENTUM)
                directions.append(matrix.grad.lerp_(momentum, _MOMENTUM).flatten(1))
            for matrix, update in zip(group["params"], orthogonalised(directions), strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                tallness = max(1, update.shape[0] / update.shape[1])
                matrix.sub_(update.reshape(matrix.shape), alpha=group["lr"] * tallness**0.5)


def orthogonalised(matrices: list[Tensor]) -> list[Tensor]:
    """Each matrix with its singular vectors kept and its singular values near 1."""
    wide = [matrix.T if len(matrix) > matrix.shape[1] else matrix for matrix in matrices]
    places_by_rows = defaultdict(list)
    for place, matrix in enumerate(wide):
        places_by_rows[len(matrix)].append(place)
    results = list(matrices)
    for places in places_by_rows.values():
        grams = torch.stack([wide[place] @ wide[place].T for place in places])
        for place, whitening in zip(places, _inverse_roots(grams), strict=True):
            tall = wide[place] is not matrices[place]
            results[place] = matrices[place] @ whitening if tall else whitening @ matrices[place]
    return results


def _inverse_roots(grams: Tensor) -> Tensor:
    a, b, c = _POLYNOMIAL
    traces = grams.diagonal(dim1=1, dim2=2).sum(1)[:, None, None] + 1e-20
    grams = grams / traces
    roots = torch.diag_embed(traces.rsqrt()[:, 0].expand(-1, grams.shape[1]))
    for remaining in reversed(range(_ITERATIONS)):
        factor = torch.baddbmm(grams, grams, grams, beta=b, alpha=c)
        factor.diagonal(dim1=1, dim2=2).add_(a)
        roots = factor @ roots
        if remaining:
            grams = factor @ grams @ factor
    return roots
