"""Which records show a control's response, by the mode of the loop that it belongs to."""

import numpy as np

from .signals import Signals


def rows_in_manual(signals: Signals, control: str) -> np.ndarray | None:
    """Whether the control's loop was in manual through each step. None if no mode is declared for it."""
    if not (loop := signals.schema.loop_of(control)) or not loop.mode:
        return None
    return signals.table[loop.mode].ffill().isin(loop.manual_values).to_numpy()


def rows_in_automatic(signals: Signals) -> np.ndarray | None:
    """Where each set point among the controls was in force, and had been for a while. In manual it only tracks."""
    schema = signals.schema
    set_points = [loop.set_point for loop in schema.loops.values() if loop.set_point in schema.controls]
    manual = [rows for tag in set_points if tag and (rows := rows_in_manual(signals, tag)) is not None]
    return settled(~np.any(manual, axis=0), schema.horizon) if manual else None


def never_in_manual(signals: Signals) -> list[str]:
    """A note for each mode tag that never shows manual, which is more often a wrong code than the truth."""
    return [
        f"{loop.mode} never reads {' or '.join(loop.manual)}, or {loop.manual_values[0]:g}. "
        f"If loop {name} was ever in manual, correct `manual`."
        for name, loop in signals.schema.loops.items()
        if loop.mode and not signals.table[loop.mode].isin(loop.manual_values).any()
    ]


def settled(marked: np.ndarray, steps: int) -> np.ndarray:
    """The marked rows that follow at least `steps` marked ones."""
    rows = np.arange(len(marked))
    return rows - np.maximum.accumulate(np.where(marked, -1, rows)) > steps
