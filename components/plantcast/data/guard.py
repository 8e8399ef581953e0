"""The guard against faulty readings and shutdowns, which training, forecasts, the gate and monitoring all share."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from ..utils.names import listing
from ..utils.state import State
from ..utils.threads import parallel_map
from .schema import TableSchema
from .sensor_faults import SENSOR_RULES, Verdict, fit_sensor_rules, judge_readings
from .shutdowns import MIN_STOP, Operation, fit_idle_levels, operation, periods, went_flat, with_ramps


@dataclass(frozen=True)
class Screened:
    """A grid table with a verdict on each reading."""

    raw: pd.DataFrame
    verdicts: np.ndarray  # [rows, columns]
    states: np.ndarray  # [rows]
    planned: slice
    out_of_service: np.ndarray  # [rows]: not running, or on the way down, which shows only afterwards

    @cached_property
    def inputs(self) -> pd.DataFrame:
        """What a forecast may start from. A backtest's plan must not show that other tags will fail."""
        return self._without(Verdict.UNCONFIRMED, self.states > 0, spared=self.planned)

    @cached_property
    def measurements(self) -> pd.DataFrame:
        """What models are fitted and scored on. A surprising reading may be real, so it stays."""
        return self._without(Verdict.FROZEN, self.out_of_service)

    def _without(self, least: Verdict, rows: np.ndarray, spared: slice = slice(0)) -> pd.DataFrame:
        if self.verdicts.max(initial=0) < least and not rows.any():
            return self.raw
        values = self.raw.to_numpy(copy=True)
        values[self.verdicts >= least] = np.nan
        values[np.ix_(rows, np.delete(np.arange(values.shape[1]), spared))] = np.nan
        return pd.DataFrame(values, self.raw.index, self.raw.columns, copy=False)

    def findings(self) -> list[str]:
        times, found = self.raw.index, []
        if stops := periods(self.states == Operation.STOPPED, MIN_STOP):
            spans = listing((f"{times[first]} to {times[stop - 1]}" for first, stop in stops), 20)
            found.append(f"Left out {len(stops)} shutdown(s): {spans}. `running` in the plant file overrules this.")
        for verdict, what in ((Verdict.BAD, "faulty"), (Verdict.FROZEN, "frozen")):
            counts = pd.Series(((self.verdicts == verdict) & (self.states == 0)[:, None]).sum(axis=0), self.raw.columns)
            if len(counts := counts[counts > 0].sort_values(ascending=False)):
                tags = listing(f"{tag} ({count:,})" for tag, count in counts.items())
                found.append(f"Passed over {what} readings of {tags}.")
        return found


@dataclass(frozen=True)
class Guard:
    schema: TableSchema
    sensors: np.ndarray  # of SENSOR_RULES, one for each column
    idle_levels: np.ndarray
    natural_bounds: np.ndarray  # [2, targets]: zero or a hundred per cent, where a target never passed them

    @classmethod
    def fit(cls, table: pd.DataFrame, schema: TableSchema) -> Self:
        idle_levels = fit_idle_levels(table, schema)
        running = ~with_ramps(table, operation(table, schema, idle_levels), idle_levels)
        guard = cls(schema, _fit_sensors(table, schema, running), idle_levels, np.empty(0))
        screened = guard.screen(table)
        if screened.states[running].any():  # tags went flat, and the controls of those periods must stay out too
            guard = cls(schema, _fit_sensors(table, schema, ~screened.out_of_service), idle_levels, np.empty(0))
        usable = (screened.verdicts < Verdict.FROZEN) & ~screened.out_of_service[:, None]
        bounds = [_natural_bounds(table[tag][usable[:, place]], schema) for place, tag in enumerate(schema.targets)]
        return cls(schema, guard.sensors, idle_levels, np.array(bounds).T)

    def screen(self, table: pd.DataFrame, first: int = 0) -> Screened:
        """Readings before row `first` are not judged."""
        schema, states = self.schema, operation(table, self.schema, self.idle_levels)
        verdicts = np.zeros(table.shape, np.int8, order="F")
        role_ends = np.cumsum([len(schema.outputs), len(schema.controls), len(schema.known)])
        verdicts[first:] = judge_readings(
            table.iloc[first:], self.sensors, schema.limits, role_ends, states[first:] == 0
        )
        for column, parts in schema.parts.items():
            verdicts[:, column] = verdicts[:, [column, *parts]].max(axis=1)
        if not schema.running and (failed := verdicts >= Verdict.FROZEN).any():
            can_freeze = (self.sensors["frozen_after"] < 10 * MIN_STOP) & ~np.isin(schema.columns, schema.controls)
            states[went_flat(failed, can_freeze)] = Operation.STOPPED
        if len(rows := np.flatnonzero(states)):  # the settings of a unit that is down say nothing of one that runs
            columns = schema.planned_columns
            values, sensors = table.to_numpy()[rows, columns], self.sensors[columns]
            verdicts[rows, columns] = np.int8(Verdict.BAD) * ((values < sensors["low"]) | (values > sensors["high"]))
        return Screened(table, verdicts, states, schema.planned_columns, with_ramps(table, states, self.idle_levels))

    def bounds(self, latest: np.ndarray) -> np.ndarray:
        """[2, ..., targets]: what a forecast stays within. A `latest` measurement beyond a natural bound lifts it."""
        (least, most), (low, high) = self.natural_bounds, self.schema.limits[: len(self.schema.targets)].T
        least, most = np.where(latest < least, -np.inf, least), np.where(latest > most, np.inf, most)
        return np.array([np.maximum(least, low), np.minimum(most, high)])

    def to_state(self) -> State:
        sensors = {name: self.sensors[name] for name in SENSOR_RULES.names or ()}
        return {"sensors": sensors, "idle_levels": self.idle_levels, "natural_bounds": self.natural_bounds}

    @classmethod
    def from_state(cls, state: State, schema: TableSchema) -> Self:
        sensors = np.array(list(zip(*map(state["sensors"].get, SENSOR_RULES.names or ()), strict=True)), SENSOR_RULES)
        return cls(schema, sensors, state["idle_levels"], state["natural_bounds"])


def _fit_sensors(table: pd.DataFrame, schema: TableSchema, running: np.ndarray) -> np.ndarray:
    def fit(column: int) -> tuple[float, ...]:
        tag, values, (low, high) = schema.columns[column], table.iloc[:, column].to_numpy(), schema.limits[column]
        valid = np.where((values >= low) & (values <= high), values, np.nan)[running]
        return fit_sensor_rules(valid, tag in schema.targets, tag in schema.controls or tag in schema.indicators)

    return np.array(parallel_map(fit, range(table.shape[1])), SENSOR_RULES)


def _natural_bounds(values: pd.Series, schema: TableSchema) -> tuple[float, float]:
    """Without a unit, a tag that comes close to 100, or to 1, and never passes it is taken for a share."""
    rules, highest = schema.rules(str(values.name)), values.max()
    if rules.transform or not values.min() >= 0:
        return -np.inf, np.inf
    if "%" in rules.unit or (not rules.unit and "%" in str(values.name)):
        return 0, 100 if highest <= 100 else np.inf
    return 0, next((whole for whole in (1, 100) if not rules.unit and 0.95 * whole <= highest <= whole), np.inf)
