"""The true value of everything that the salt plant measures, upstream first."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from . import evaporators as ev
from .signals import delay, drift, lag, random_runs, steps

EFFECT_NAMES = ("EV11", "EV12", "EV13", "EV14")
MINUTES_A_DAY = 1440
# Minutes from an upstream instrument to the evaporators, through pipes, basins and tanks.
STEAM_DELAY, COOLING_DELAY, BRINE_DELAY, ELUTRIATION_DELAY = 12, 15, 25, 10
MIXING_MINUTES = 5.0
FEED_PREHEAT_K = (45.0, 30.0, 15.0, 0.0)
PRESSURE_NOISE_KPA = (0.6, 0.3, 0.12, 0.05)
HEATER_TUBES = 12  # wall thermocouples on each heater

# Each utility machine has these instruments: the reading at rest, its change at full load, and its noise.
MACHINE_READINGS = {
    "current": (10.0, 90.0, 0.5),
    "flow": (0.0, 240.0, 1.5),
    "outlet_pressure": (300.0, 350.0, 3.0),
    "vibration": (0.8, 2.5, 0.08),
}
UTILITIES = (
    *("air_compressor_1", "air_compressor_2", "nitrogen_blower", "chiller", "raw_water_pump"),
    *("demin_water_pump", "fire_water_pump", "effluent_pump", "seal_water_pump", "lube_oil_pump"),
    *("dust_fan", "warehouse_fan", "bagging_blower", "office_heating_pump"),
)


class Signal(NamedTuple):
    name: str
    truth: np.ndarray
    noise: float  # the deviation of a good instrument, in the signal's unit


class SaltPlant:
    """Draws the disturbances and runs the evaporators on them. Derived signals are made on demand."""

    def __init__(self, rng: np.random.Generator, minutes: int) -> None:
        self._rng, self._minutes = rng, minutes
        day = np.sin(2 * np.pi * (np.arange(minutes) / MINUTES_A_DAY))
        self.ambient = 22 + 5 * day + 3 * self._drift(4 * MINUTES_A_DAY)
        dips = lag(random_runs(rng, minutes, 1 / 900, 40).astype(float), 6)
        self.boiler = 144 + 1.5 * steps(rng, minutes, 700) + 1.2 * self._wander(50) - 5 * dips
        self.tower = 15 + 0.5 * self.ambient + 1.0 * self._wander(45)
        self.brine_share = 0.248 + 0.004 * steps(rng, minutes, 400).clip(-2, 2) + 0.003 * self._wander(60)
        self.brine_temperature = 42 + 0.2 * self.ambient + 2.5 * self._wander(90)
        self.hardness = np.exp(0.3 * self._drift(2 * MINUTES_A_DAY))
        self.elutriation = [np.exp(0.1 * steps(rng, minutes, 500) + 0.15 * self._wander(50)) for _ in EFFECT_NAMES]
        self.supply = np.empty((minutes, ev.EFFECTS), ev.SUPPLY)
        for index, supply in enumerate(self.supply.T):
            supply["brine_salt_share"] = _arriving(self.brine_share, BRINE_DELAY)
            supply["brine_temperature"] = _arriving(self.brine_temperature, BRINE_DELAY) + FEED_PREHEAT_K[index]
            supply["scaling"] = _arriving(self.hardness, BRINE_DELAY)
            supply["circulation"] = np.exp(0.02 * self._wander(200))
            # Brine rising through the leg holds crystals back. Nothing measures the rest: their size.
            upflow = _arriving(self.elutriation[index], ELUTRIATION_DELAY)
            supply["settling"] = np.exp(0.12 * self._drift(120)) / upflow
        self.steam = _arriving(self.boiler, STEAM_DELAY) + 0.2 * self._drift(15)
        self.cooling_water = _arriving(self.tower, COOLING_DELAY)
        self.effects = ev.run_evaporators(self.steam, self.cooling_water, self.supply)

    def process_signals(self) -> Iterator[Signal]:
        """The signals that bear on the evaporators or follow from them."""
        yield Signal("ambient_temperature", self.ambient, 0.1)
        yield Signal("boiler_pressure", 1.15 * ev.saturation_pressure(self.boiler), 1.5)
        yield Signal("boiler_temperature", self.boiler + 25, 0.3)
        yield Signal("live_steam_pressure", ev.saturation_pressure(self.steam), 1.5)
        yield Signal("cooling_tower_temperature", self.tower, 0.1)
        yield Signal("condenser_inlet_temperature", self.cooling_water, 0.1)
        yield Signal("clarifier_salt_content", 1200 * self.brine_share, 0.8)
        yield Signal("clarifier_temperature", self.brine_temperature, 0.15)
        yield Signal("clarifier_calcium", 12 * self.hardness, 0.4)
        yield Signal("brine_header_flow", self.effects["feed"].sum(axis=1), 2.0)
        for index, name in enumerate(EFFECT_NAMES):
            for signal in self._effect_signals(index):
                yield signal._replace(name=f"{name}_{signal.name}")
        slurry = lag(self.effects["salt_out"].sum(axis=1), 15)
        yield Signal("condenser_outlet_temperature", self.cooling_water + self.effects["vapour"][:, -1] / 4, 0.1)
        yield Signal("thickener_torque", 10 + 0.006 * slurry**2, 0.5)
        yield Signal("centrifuge_current", 40 + 1.5 * delay(slurry, 10), 1.5)
        yield Signal("dryer_outlet_temperature", 110 - 0.4 * lag(slurry, 30) + self._drift(90), 0.3)
        yield Signal("product_belt_weigher", 0.65 * delay(lag(slurry, 30), 25), 0.6)

    def minor_signals(self) -> Iterator[Signal]:
        """Heater walls, which warm as they foul, and machines that have nothing to do with the brine."""
        for name, effect in zip(EFFECT_NAMES, self.effects.T, strict=True):
            brine, film = effect["temperature"].copy(), effect["heat"] / ev.CLEAN_CONDUCTANCE_MJ_H_K
            deposit = film * effect["fouling"]
            for tube in range(1, HEATER_TUBES + 1):
                wall = brine + film * tube / (2 * HEATER_TUBES) + deposit * self._rng.uniform(0.3, 1.7)
                yield Signal(f"{name}_tube_{tube:02}_temperature", wall, 0.3)
        for machine in UTILITIES:
            load = (0.6 + 0.1 * steps(self._rng, self._minutes, 600) + 0.06 * self._drift(80)).clip(0, 1)
            for reading, (rest, span, noise) in MACHINE_READINGS.items():
                yield Signal(f"{machine}_{reading}", rest + span * load, noise)
            yield Signal(f"{machine}_bearing_temperature", 20 + self.ambient + 30 * lag(load, 40), 0.2)

    def _effect_signals(self, index: int) -> Iterator[Signal]:
        effect = {name: self.effects[name][:, index].astype(float) for name in ev.EFFECT.names or ()}
        circulation = self.supply["circulation"][:, index]
        vapour_temperature = effect["temperature"] - ev.BOILING_RISE_K
        pressure = ev.saturation_pressure(vapour_temperature)
        density = 1200 / (1 - 0.0044 * effect["solid_ratio"])
        pump_load = density / 1300 * circulation**3
        heater_rise = effect["heat"] / (40_000 * circulation)
        condensate = lag(effect["heat"] / ev.LATENT_HEAT_MJ_T, 4)
        heating_wash_water = (effect["mode"] >= ev.PREPARE).astype(float)
        yield Signal("solid_ratio", effect["solid_ratio"], 0.25)
        yield Signal("steam_pressure", pressure, PRESSURE_NOISE_KPA[index])
        yield Signal("leg_flow", effect["leg_flow"], 0.8)
        yield Signal("level", effect["level"], 0.2)
        yield Signal("brine_temperature", effect["temperature"], 0.15)
        yield Signal("vapour_temperature", vapour_temperature, 0.15)
        yield Signal("heater_outlet_temperature", effect["temperature"] + heater_rise, 0.15)
        yield Signal("heater_pressure_drop", 30 * circulation**2 * (1 + effect["fouling"]), 0.4)
        yield Signal("vapour_flow", effect["vapour"], 0.4)
        yield Signal("demister_pressure_drop", 0.02 * effect["vapour"] ** 2 / np.sqrt(pressure), 0.05)
        yield Signal("condensate_flow", condensate, 0.4)
        yield Signal("condensate_pot_level", 10 + 0.025 * lag(condensate, 10) ** 2, 0.5)
        yield Signal("condensate_conductivity", 20 * np.exp(0.15 * (effect["level"] - ev.LEVEL_AIM)), 0.8)
        yield Signal("feed_flow", effect["feed"], 0.8)
        yield Signal("feed_valve", 100 * np.sqrt(effect["feed"] / ev.MAX_FEED_T_H), 0.3)
        yield Signal("feed_temperature", self.supply["brine_temperature"][:, index], 0.15)
        yield Signal("slurry_density", density, 2.5)
        yield Signal("circulation_flow", 9000 * circulation, 40.0)
        yield Signal("pump_current", 310 * pump_load, 2.0)
        yield Signal("pump_vibration", 1.5 + 0.002 * effect["solid_ratio"] ** 2 + 0.2 * self._drift(600), 0.1)
        yield Signal("pump_bearing_temperature", self.ambient + 40 * lag(pump_load, 45), 0.2)
        yield Signal("pump_winding_temperature", self.ambient + 65 * lag(pump_load**2, 25), 0.3)
        yield Signal("pump_suction_pressure", pressure + 0.0981 * density * effect["level"] / 100, 0.8)
        yield Signal("pump_seal_water_flow", 2 + 0.15 * self._drift(400), 0.03)
        yield Signal("vent_flow", 0.004 * effect["vapour"] * np.exp(0.2 * self._drift(200)), 0.005)
        yield Signal("leg_density", 1250 + 300 * np.tanh(effect["bed"] / ev.BED_FULL_T), 6.0)
        yield Signal("elutriation_flow", 12 * self.elutriation[index], 0.2)
        yield Signal("leg_valve", 100 * effect["leg_valve"], 0.3)
        yield Signal("leg_bed_pressure", 15 + 4 * effect["bed"], 0.6)
        yield Signal("leg_temperature", lag(effect["temperature"] - 12 * (1 - effect["leg_valve"]), 8), 0.2)
        yield Signal("leg_pump_current", 18 + 0.4 * effect["leg_flow"] * (1 + effect["leg_scale"]) ** 2, 0.5)
        yield Signal("wash_water_flow", effect["wash_water"], 0.1)
        yield Signal("wash_water_temperature", 35 + 50 * lag(heating_wash_water, 8), 0.3)
        yield Signal("shell_temperature", lag(0.8 * effect["temperature"] + 0.2 * self.ambient, 30), 0.2)

    def _drift(self, memory: float) -> np.ndarray:
        return drift(self._rng, self._minutes, memory)

    def _wander(self, memory: float) -> np.ndarray:
        """A drift without its minute-to-minute roughness."""
        return lag(self._drift(memory), MIXING_MINUTES)


def _arriving(upstream: np.ndarray, minutes: int) -> np.ndarray:
    return lag(delay(upstream, minutes), MIXING_MINUTES)
