"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of each weight matrix's gradient covariances."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_MOMENTUM, _DECAY = 0.9, 0.97
_REFRESH = 20  # steps between two eigendecompositions
_MAX_SIDE = 256  # a longer side is not rotated, as that would cost more than the step
_MAX_STEP = 3.0  # after a refresh, the second moments belong to another basis for a few steps


class Soap(torch.optim.Optimizer):
    """A small network gets further in a step than with Adam, at about the same cost."""

    def __init__(self, weights: Iterable[Tensor], rate: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": rate, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        group = self.param_groups[0]
        for weight in group["params"]:
            update = self._update(weight.grad.reshape(len(weight), -1).nan_to_num(0.0, 0.0, 0.0), self.state[weight])
            weight.mul_(1 - group["lr"] * group["weight_decay"]).sub_(update.view_as(weight), alpha=group["lr"])

    def _update(self, gradient: Tensor, state: dict[str, Any]) -> Tensor:
        if not state:
            sides = [side for side, size in enumerate(gradient.shape) if 1 < size <= _MAX_SIDE]
            state["covariances"] = {side: gradient.new_zeros([gradient.shape[side]] * 2) for side in sides}
            state.update(step=0, mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
        step = state["step"] = state["step"] + 1
        for side, covariance in state["covariances"].items():
            rows = gradient.T if side else gradient
            covariance.addmm_(rows, rows.T, beta=_DECAY)
        if step < 4 or not step % _REFRESH:
            state["bases"] = {side: _eigenvectors(each) for side, each in state["covariances"].items()}
        rotated = torch.stack([gradient, state["mean"].lerp_(gradient, 1 - _MOMENTUM)])
        for side, basis in state["bases"].items():
            rotated = rotated @ basis if side else basis.T @ rotated
        sizes = state["square"].lerp_(rotated[0].square(), 1 - _DECAY).sqrt().add_(1e-8)
        update = (
            (rotated[1] / sizes).mul_((1 - _DECAY**step) ** 0.5 / (1 - _MOMENTUM**step)).clamp_(-_MAX_STEP, _MAX_STEP)
        )
        for side, basis in state["bases"].items():
            update = update @ basis.T if side else basis @ update
        return update


def _eigenvectors(covariance: Tensor) -> Tensor:
    """In double precision: in single, the solver can fail to converge on a matrix of low rank."""
    return torch.linalg.eigh(covariance.double()).eigenvectors.float()
