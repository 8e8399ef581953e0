"""Four salt evaporators in series: mass and energy balances, a minute at a time.

Each effect boils brine with the vapour of the one before. Crystals settle into a leg under the body,
which trickles all the time and is purged when its bed is full.
"""

import numpy as np
from numba import njit

from ..utils.numba_cache import compiled

EFFECTS = 4
HOURS_A_STEP = 1 / 60
MODES = ("RUN", "PURGE", "PREPARE", "WASH")
RUN, PURGE, PREPARE, WASH = range(len(MODES))

# What reaches one effect. Temperatures are deg C, and the last three are factors around 1.
SUPPLY = np.dtype(
    [(name, "f4") for name in ("brine_salt_share", "brine_temperature", "circulation", "settling", "scaling")]
)
# One effect at the end of a minute. Masses are t, flows t/h, heat MJ/h, and the valve and scale are shares.
EFFECT = np.dtype(
    [
        (name, "f4")
        for name in (
            *("water", "salt", "bed", "temperature", "fouling", "leg_scale", "level_integral", "leg_valve"),
            *("mode", "wash_clock", "level", "solid_ratio", "heat", "feed", "wash_water", "vapour"),
            *("leg_flow", "salt_out", "water_out"),
        )
    ]
)

LATENT_HEAT_MJ_T = 2250.0
SPECIFIC_HEAT_MJ_T_K = 3.3
BOILING_RISE_K = 8.0
CLEAN_CONDUCTANCE_MJ_H_K = 6500.0
CONDENSER_MJ_H_K = 6000.0
SOLUBILITY = 0.35  # t of salt per t of water at 0 deg C
SOLUBILITY_PER_K = 0.0004

FULL_BODY_T = 200.0
LEVEL_AIM = 60.0  # %
LEVEL_GAIN = 6.0  # t/h of feed per % of level
LEVEL_RESET_HOURS = 0.4
MAX_FEED_T_H = 160.0

SETTLING_PER_HOUR = 0.5
BED_EMPTY_T, BED_FULL_T = 2.5, 6.0
TRICKLE = 0.2  # the leg valve's opening between purges
VALVE_RESPONSE = 0.4  # the share of its error that the valve closes in a step
LEG_CAPACITY_M3_H = 75.0
LEG_SOLIDS_T_M3, LEG_LIQUOR_T_M3 = 0.5, 0.9

FOULING_PER_T = 4e-5  # resistance, as a share of the clean one, per t of vapour
LEG_SCALE_PER_T = 1.2e-4  # per t of salt discharged
WASH_AT_FOULING = 0.2
PREPARE_MINUTES, WASH_MINUTES = 20, 45
WASH_WATER_T_H = 45.0
WASH_REMOVES = 0.06  # the share of fouling and scale that dissolves in a step


def saturation_pressure(temperature: np.ndarray) -> np.ndarray:
    """Of water, in kPa absolute, from deg C (Antoine's equation)."""
    return np.exp(16.3872 - 3885.7 / (temperature + 230.17))


def run_evaporators(steam: np.ndarray, cooling_water: np.ndarray, supply: np.ndarray) -> np.ndarray:
    """`EFFECT` records by minute and effect, from two temperatures a minute and `SUPPLY` records."""
    state = np.zeros(EFFECTS, EFFECT)
    state["water"], state["salt"], state["level"], state["level_integral"] = 70, 50, LEVEL_AIM, 70
    state["temperature"] = np.linspace(steam[0], cooling_water[0], EFFECTS + 2)[1:-1]
    # Staggered, so that the effects do not all purge and wash together.
    state["bed"] = np.linspace(BED_EMPTY_T, BED_FULL_T, EFFECTS)
    state["fouling"] = np.linspace(0, WASH_AT_FOULING, EFFECTS, endpoint=False)
    history = np.empty((len(steam), EFFECTS), EFFECT)
    _run(state, steam, cooling_water, supply, history)
    return history


@compiled()
def _run(
    state: np.ndarray, steam: np.ndarray, cooling_water: np.ndarray, supply: np.ndarray, history: np.ndarray
) -> None:
    for minute in range(len(steam)):
        heating = steam[minute]
        for index in range(EFFECTS):
            effect = state[index]
            film = supply[minute, index]["circulation"] ** 0.8
            conductance = CLEAN_CONDUCTANCE_MJ_H_K * film / (1 + effect["fouling"])
            effect["heat"] = conductance * max(heating - effect["temperature"], 0.0)
            heating = effect["temperature"] - BOILING_RISE_K
        condenser = CONDENSER_MJ_H_K * max(heating - cooling_water[minute], 0.0)
        for index in range(EFFECTS):
            effect = state[index]
            # An effect boils off exactly what the next one condenses.
            effect["vapour"] = (state[index + 1]["heat"] if index + 1 < EFFECTS else condenser) / LATENT_HEAT_MJ_T
            _sequence(effect)
            _control(effect)
            _balance(effect, supply[minute, index])
            history[minute, index] = effect


@njit
def _sequence(effect: np.void) -> None:
    """Purge a full leg, and wash a fouled effect once its wash water is hot."""
    if effect["wash_clock"] > 0:
        effect["wash_clock"] -= 1
    elif effect["fouling"] > WASH_AT_FOULING:
        effect["wash_clock"] = PREPARE_MINUTES + WASH_MINUTES
    if effect["wash_clock"] > 0:
        effect["mode"] = PREPARE if effect["wash_clock"] > WASH_MINUTES else WASH
    else:
        limit = BED_EMPTY_T if effect["mode"] == PURGE else BED_FULL_T
        effect["mode"] = PURGE if effect["bed"] > limit else RUN


@njit
def _control(effect: np.void) -> None:
    """Feed holds the level, and the mode sets the leg valve and the wash water."""
    proportional = LEVEL_GAIN * (LEVEL_AIM - effect["level"])
    integral = effect["level_integral"] + proportional * HOURS_A_STEP / LEVEL_RESET_HOURS
    effect["level_integral"] = min(max(integral, 0.0), MAX_FEED_T_H)
    effect["feed"] = min(max(effect["level_integral"] + proportional, 0.0), MAX_FEED_T_H)
    opening = TRICKLE if effect["mode"] == RUN or effect["mode"] == PREPARE else 1.0
    effect["leg_valve"] += VALVE_RESPONSE * (opening - effect["leg_valve"])
    effect["wash_water"] = WASH_WATER_T_H if effect["mode"] == WASH else 0.0


@njit
def _balance(effect: np.void, supply: np.void) -> None:
    head = np.sqrt(effect["level"] / LEVEL_AIM)
    effect["leg_flow"] = LEG_CAPACITY_M3_H * effect["leg_valve"] * head / (1 + effect["leg_scale"])
    solubility = SOLUBILITY + SOLUBILITY_PER_K * effect["temperature"]
    crystals_out = LEG_SOLIDS_T_M3 * effect["leg_flow"] * np.tanh(effect["bed"] / BED_EMPTY_T)
    effect["water_out"] = LEG_LIQUOR_T_M3 * effect["leg_flow"] / (1 + solubility)
    effect["salt_out"] = crystals_out + solubility * effect["water_out"]

    salt_in = effect["feed"] * supply["brine_salt_share"]
    inflow = effect["feed"] + effect["wash_water"]
    effect["salt"] += HOURS_A_STEP * (salt_in - effect["salt_out"])
    effect["water"] += HOURS_A_STEP * (inflow - salt_in - effect["vapour"] - effect["water_out"])
    mass = effect["salt"] + effect["water"]
    effect["level"] = 100 * mass / FULL_BODY_T

    warming = inflow * SPECIFIC_HEAT_MJ_T_K * (effect["temperature"] - supply["brine_temperature"])
    spare_heat = effect["heat"] - effect["vapour"] * LATENT_HEAT_MJ_T - warming
    effect["temperature"] += HOURS_A_STEP * spare_heat / (mass * SPECIFIC_HEAT_MJ_T_K)

    suspended = max(effect["salt"] - solubility * effect["water"] - effect["bed"], 0.0)
    effect["solid_ratio"] = 100 * suspended / (mass - effect["bed"])
    effect["bed"] += HOURS_A_STEP * (SETTLING_PER_HOUR * supply["settling"] * suspended - crystals_out)

    kept = 1 - WASH_REMOVES if effect["mode"] == WASH else 1.0
    deposit = HOURS_A_STEP * supply["scaling"]
    effect["fouling"] = kept * effect["fouling"] + deposit * FOULING_PER_T * effect["vapour"]
    effect["leg_scale"] = kept * effect["leg_scale"] + deposit * LEG_SCALE_PER_T * crystals_out
