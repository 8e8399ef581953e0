"""The people who run a precipitation area: they move each control in steps and then leave it alone."""

from collections import deque
from typing import NamedTuple

import numpy as np

from .precipitation import NOMINAL


class MoveRule(NamedTuple):
    max_move: float  # the furthest move from nominal, in the control's unit (Q for one train)
    hold_days: tuple[int, int]
    gain: float  # the move for each point of F45 over its aim, as a share of `max_move`


MOVE_RULES = {
    "Q": MoveRule(max_move=14.0, hold_days=(5, 30), gain=-0.01),
    "T1": MoveRule(max_move=4.0, hold_days=(6, 26), gain=0.02),
    "Tn": MoveRule(max_move=4.0, hold_days=(6, 35), gain=0.0),
    "Cs": MoveRule(max_move=80.0, hold_days=(8, 40), gain=0.01),
}
F45_AIM = 22.0  # %
MOVE_NOISE = 0.4  # the deviation of the random part of a move, as a share of `max_move`
REVIEW_DAYS = 14  # a move reacts to the mean F45 of this many past days, which makes it late


class Operator:
    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._controls = {tag: NOMINAL[tag] for tag in MOVE_RULES}
        self._days_left = dict.fromkeys(MOVE_RULES, 0)
        self._seen = deque([F45_AIM], maxlen=REVIEW_DAYS)

    def observe(self, f45: float) -> None:
        self._seen.append(f45)

    def decide(self, trains: int) -> dict[str, float]:
        """Today's controls."""
        for tag, rule in MOVE_RULES.items():
            if self._days_left[tag] == 0:
                error = sum(self._seen) / len(self._seen) - F45_AIM
                move = rule.gain * error + MOVE_NOISE * self._rng.standard_normal()
                self._controls[tag] = NOMINAL[tag] + rule.max_move * min(max(move, -1.0), 1.0)
                self._days_left[tag] = int(self._rng.integers(*rule.hold_days))
            self._days_left[tag] -= 1
        return self._controls | {"Q": self._controls["Q"] * trains}
