"""What the records up to an origin allow a forecast to claim: its status, and the readings that it passed over."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..data.guard import Guard, Screened
from ..data.sensor_faults import Verdict
from ..data.shutdowns import MIN_STOP, Operation
from ..utils.numba_cache import compiled, read_only

OK = "ok"
# From the least to the most serious. A forecast has the most serious that applies.
_WHILE_RUNNING = (OK, "extrapolated", "train_again", "bad_time", "unconfirmed", "missing", "frozen", "bad_reading")
NOT_RUNNING = ("excluded", "settling", "shutdown")
STATUSES = (*_WHILE_RUNNING, *NOT_RUNNING)
_OF_VERDICT = np.array(
    [STATUSES.index(each) for each in (OK, OK, "frozen", "unconfirmed", "unconfirmed", "frozen", "bad_reading")]
)
_OF_STATE = np.array([STATUSES.index(each) for each in (OK, "shutdown", "settling", "excluded")])
_RECENT_STEPS, _RECENT_SURPRISE = 12, 3


def most_serious(*statuses: str) -> str:
    return max(statuses, key=STATUSES.index)


@dataclass(frozen=True)
class Condition:
    """Of the records at some origins, for the `columns` that a forecast depends on. The targets come first."""

    guard: Guard
    screened: Screened
    origins: np.ndarray
    columns: np.ndarray

    @cached_property
    def _scan(self) -> np.ndarray:
        schema, screened = self.guard.schema, self.screened
        recent = int(np.clip(schema.horizon, _RECENT_SURPRISE, _RECENT_STEPS))
        values, verdicts = read_only(screened.raw.to_numpy().T), read_only(screened.verdicts.T)
        return _scan(values, verdicts, screened.states, self.origins.copy(), self.columns, schema.delays, recent)

    @property
    def good_rows(self) -> np.ndarray:
        """[origins, columns]: the last reading that is used, or -1."""
        return self._scan[0]

    @property
    def doubtful_rows(self) -> np.ndarray:
        """[origins, columns]: the most serious of the recent readings that are in doubt, or -1."""
        return self._scan[1]

    @cached_property
    def verdicts(self) -> np.ndarray:
        """[origins, columns]: on those readings."""
        return np.where(self.doubtful_rows < 0, 0, self.screened.verdicts[self.doubtful_rows, self.columns])

    @cached_property
    def ages(self) -> np.ndarray:
        """[origins, columns]: the steps for which each has been without a good reading, its delay aside."""
        ages = self.origins[:, None] - self.guard.schema.delays[self.columns] - self.good_rows
        noticed_after = np.fmin(self.guard.sensors["frozen_after"][self.columns], _RECENT_STEPS).astype(int)
        return ages + noticed_after * ((self.verdicts == Verdict.FROZEN) & (self.doubtful_rows > self.good_rows))

    @cached_property
    def is_late(self) -> np.ndarray:
        """[origins, columns]: its last good reading is older than the model is used to."""
        return (self.ages >= self.guard.sensors["usual_gap"][self.columns]) | (self.doubtful_rows > self.good_rows)

    @cached_property
    def is_missing(self) -> np.ndarray:
        return (self.good_rows < 0) | (self.ages > 2 * self.guard.sensors["usual_gap"][self.columns])

    @property
    def is_short(self) -> np.ndarray:
        """[origins]: the records begin only a few steps before it."""
        return self.origins + 1 < np.clip(self.guard.schema.horizon, _RECENT_SURPRISE, _RECENT_STEPS)

    @cached_property
    def states(self) -> np.ndarray:
        """[origins]. A stop that was not declared counts once it has lasted, as it may be one garbled record."""
        states = self.screened.states
        lasted = (states[(self.origins[:, None] - np.arange(MIN_STOP)).clip(0)] > 0).all(axis=1)
        is_sure = lasted | bool(self.guard.schema.running) | (states[self.origins] != Operation.STOPPED)
        return states[self.origins] * is_sure

    @cached_property
    def statuses(self) -> np.ndarray:
        """[origins], as indices of STATUSES."""
        by_tag = np.maximum(
            _OF_VERDICT[self.verdicts], STATUSES.index("missing") * (self.is_missing | self.is_short[:, None])
        )
        garbled = STATUSES.index("bad_reading") * (self.screened.states[self.origins] > 0)
        return np.maximum.reduce([by_tag.max(axis=1), garbled, _OF_STATE[self.states]])

    def notes(self, present_only: bool = False) -> Iterator[str]:
        """On the first origin. With `present_only`, just on what still stands in the way of a plan."""
        schema, times, origin = self.guard.schema, self.screened.raw.index, self.origins[0]
        if state := self.screened.states[origin]:
            since = times[np.flatnonzero(np.r_[True, self.screened.states[: origin + 1] != state])[-1]]
            what = ("has been down", "has been settling after a start", "is in a period under `exclude`")[state - 1]
            yield (
                f"The unit {what} since {since}."
                if self.states[0]
                else f"Many tags failed together at {since}, so those records are passed over."
            )
            return
        if self.is_short[0] and not present_only:
            yield f"The records begin at {times[0]}, which leaves too little history. Send more."
        for place in np.flatnonzero((self.doubtful_rows[0] >= 0) | self.is_missing[0]):
            tag, good, row = schema.columns[self.columns[place]], self.good_rows[0, place], self.doubtful_rows[0, place]
            start = (
                f"Its last good value is from {times[good]}."
                if good >= 0
                else "It has no good value, so the estimate rests on the other tags."
                if not schema.horizon and tag in schema.targets
                else "It has no good value, so its training mean is used."
            )
            if row < 0:
                yield f"{schema.indicators.get(tag, tag)} is missing. {start}"
            elif tag in schema.indicators:
                if not (present_only and row < good):
                    yield f"{schema.indicators[tag]} held a word that training never saw at {times[row]}."
            elif not (present_only and (row < good or self.verdicts[0, place] == Verdict.STILL)):
                value = schema.in_plant_units(self.screened.raw.iloc[row : row + 1])[tag].iloc[0]
                yield (
                    f"{tag} read {value:g} at {times[row]}, {_EXPLANATIONS[self.verdicts[0, place]]}"
                    + f" {start}" * bool(row > good)
                )


_EXPLANATIONS = {
    Verdict.STILL: "and has stood still as it never did in training. Its loop is in manual, or its record is frozen.",
    Verdict.UNVERIFIED: "far from its trained range. It has lasted, so it is used, but no other tag bears it out.",
    Verdict.UNCONFIRMED: "a surprising jump, which is passed over until it is confirmed.",
    Verdict.FROZEN: "and its sensor looks frozen or dead, so it is passed over.",
    Verdict.BAD: "which is outside its limits or looks like a fault, and is passed over.",
}


@compiled()
def _scan(
    values: np.ndarray,
    verdicts: np.ndarray,
    states: np.ndarray,
    origins: np.ndarray,
    columns: np.ndarray,
    delays: np.ndarray,
    recent: int,
) -> np.ndarray:
    found = np.full((2, len(origins), len(columns)), -1)
    for index, origin in enumerate(origins):
        for place, column in enumerate(columns):
            last, good, doubtful, worst, confirmed = origin - delays[column], -1, -1, 0, False
            for row in range(last, -1, -1):
                if good >= 0 and row <= last - recent:
                    break
                if np.isnan(values[column, row]) or states[row]:
                    continue
                verdict = verdicts[column, row]
                confirmed |= verdict == Verdict.CONFIRMED
                is_recent = good < 0 or verdict > Verdict.UNCONFIRMED or row > last - _RECENT_SURPRISE
                if verdict > worst and verdict > Verdict.CONFIRMED and is_recent and not confirmed:
                    worst, doubtful = verdict, row
                if good < 0 and verdict < Verdict.UNCONFIRMED:
                    good = row
            found[0, index, place], found[1, index, place] = good, doubtful
    return found
