"""A historian's records of a simulated salt plant: one a minute, of 589 numeric tags and six text tags."""

from collections.abc import Iterator
from itertools import cycle

import numpy as np
import pandas as pd

from .evaporators import MODES
from .salt_signals import EFFECT_NAMES, MINUTES_A_DAY, SaltPlant, Signal
from .signals import Faults, lag, measure, random_runs, steps

START = "2020-01-01 06:00"  # the start of a day shift
NUMERIC_TAGS = 589
TARGETS = tuple(
    f"{effect}_{reading}" for effect in EFFECT_NAMES for reading in ("solid_ratio", "steam_pressure", "leg_flow")
)
SHIFTS = ("DAY", "EVENING", "NIGHT")
WARM_UP_MINUTES = MINUTES_A_DAY
CONSTANTS = {
    **{f"{effect}_level_setpoint": 60.0 for effect in EFFECT_NAMES},
    **{f"{effect}_relief_valve": 0.0 for effect in EFFECT_NAMES},
    **{f"{effect}_pump_speed_setpoint": 490.0 for effect in EFFECT_NAMES},
    "steam_bypass_valve": 0.0,
    "centrifuge_speed_setpoint": 1200.0,
    "dryer_temperature_setpoint": 80.0,
    "spare_brine_pump_current": 0.0,
    "spare_air_compressor_current": 0.0,
    "fire_water_tank_level": 100.0,
}

SOUND = Faults(outlier_rate=2e-4, gap_rate=1e-4, gap_length=5)
STICKY = Faults(outlier_rate=2e-4, gap_rate=1e-4, gap_length=5, freeze_rate=5e-5, freeze_length=900)
STICKY_EVERY = 25  # one in this many backup instruments freezes now and then
BACKUP_NOISE = 2.0  # times that of the main instrument
BACKUP_GAIN_ERROR = 0.005
DAMPING_MINUTES = (4.0, 20.0)
OUTAGES_A_MINUTE = 1 / 20_000  # of the historian itself, which loses every numeric tag
OUTAGE_MINUTES = 12.0
PUMP_DUTY_MINUTES = 2 * MINUTES_A_DAY


def simulate_salt(seed: int = 0, minutes: int = 80_000) -> pd.DataFrame:
    """The plant's records as measured. Numeric tags are float32, and text tags are categories."""
    rng = np.random.default_rng(seed)
    plant = SaltPlant(rng, WARM_UP_MINUTES + minutes)
    # Filled a tag at a time and handed to pandas as it is, so the table is never held twice.
    table = np.empty((NUMERIC_TAGS, minutes), np.float32)
    names = []
    for column, (name, readings) in zip(table, _numeric_tags(plant, rng), strict=True):
        column[:] = readings
        names.append(name)
    table[:, random_runs(rng, minutes, OUTAGES_A_MINUTE, OUTAGE_MINUTES)] = np.nan
    times = pd.date_range(START, periods=minutes, freq="min", name="time")
    return pd.DataFrame(table.T, times, names, copy=False).assign(**_text_tags(plant, rng, minutes))


def _numeric_tags(plant: SaltPlant, rng: np.random.Generator) -> Iterator[tuple[str, np.ndarray | float]]:
    """A process signal has a main instrument, a poorer backup and a damped one. The others have one."""
    backup_faults = cycle([SOUND] * (STICKY_EVERY - 1) + [STICKY])
    for signal in plant.process_signals():
        name, truth, noise = signal
        yield _record(signal, rng, SOUND)
        gain = 1 + BACKUP_GAIN_ERROR * rng.standard_normal()
        yield _record(Signal(f"{name}_backup", gain * truth, BACKUP_NOISE * noise), rng, next(backup_faults))
        yield _record(Signal(f"{name}_damped", lag(truth, rng.uniform(*DAMPING_MINUTES)), noise), rng, SOUND)
    for signal in plant.minor_signals():
        yield _record(signal, rng, SOUND)
    yield from CONSTANTS.items()


def _record(signal: Signal, rng: np.random.Generator, faults: Faults) -> tuple[str, np.ndarray]:
    decimals = int(np.ceil(-np.log10(signal.noise / 2)))  # the last digit is just finer than the noise
    truth = signal.truth[WARM_UP_MINUTES:]
    return signal.name, measure(truth, rng, faults, signal.noise, decimals)


def _text_tags(plant: SaltPlant, rng: np.random.Generator, minutes: int) -> dict[str, pd.Categorical]:
    modes = plant.effects["mode"][WARM_UP_MINUTES:].T
    coded = {f"{effect}_mode": (codes, MODES) for effect, codes in zip(EFFECT_NAMES, modes, strict=True)}
    others = {
        "brine_pump_on_duty": (steps(rng, minutes, PUMP_DUTY_MINUTES) > 0, ("PUMP_A", "PUMP_B")),
        "shift": (np.arange(minutes) * len(SHIFTS) // MINUTES_A_DAY % len(SHIFTS), SHIFTS),
    }
    return {
        name: pd.Categorical.from_codes(codes.astype(np.int8), list(labels))
        for name, (codes, labels) in [*coded.items(), *others.items()]
    }
