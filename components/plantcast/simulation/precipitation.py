"""One gibbsite precipitation area: a population balance and an alumina balance, a day at a time.

Crystal size oscillates because a coarse seed has little surface and breeds nuclei freely. They take weeks
to grow large enough to add surface, and by then far too many have been born.
"""

from collections.abc import Mapping
from math import exp, sqrt

import numpy as np

CLASS_WIDTH_UM = 2.5
SIZES_UM = np.arange(CLASS_WIDTH_UM, 220.0, CLASS_WIDTH_UM)
UNDERSIZE_SIEVES_UM = (5, 10, 20, 30, 45, 50, 63, 100, 125)
OVERSIZE_SIEVE_UM = 150
SIZE_TAGS = tuple(f"F{sieve}" for sieve in (*UNDERSIZE_SIEVES_UM, OVERSIZE_SIEVE_UM))
OUTPUTS = (*SIZE_TAGS, "AC")

# The point around which the kinetics are written. Q is m3/h for one train, T1 and Tn are deg C,
# and the rest are g/L: Cs as Al(OH)3, A as Al2O3, C and S as Na2CO3.
NOMINAL = {"Q": 120.0, "T1": 66.0, "Tn": 52.0, "Cs": 800.0, "A": 148.0, "C": 230.0, "S": 262.0}
TRAIN_VOLUME_M3 = 40 * NOMINAL["Q"]  # 40 hours of liquor
STAGES = 3  # stirred tanks in series, cooled evenly from T1 to Tn
HYDRATE_PER_ALUMINA = 156 / 102  # kg of Al(OH)3 per kg of Al2O3
SEED_SLURRY_G_L = 800.0
SOLIDS_SETTLING_DAYS = 2.0  # how soon the product draw brings the solids to Cs

SOLUBILITY_AC = 0.34  # at the nominal T1
SOLUBILITY_PER_K = 0.022
GROWTH_G_L_DAY = 3200.0  # alumina precipitated at unit supersaturation, nominal surface and nominal T1
GROWTH_PER_K = 0.04
GROWTH_PER_CARBONATE = -0.006  # per g/L of S - C
HALF_GROWTH_UM = 80.0  # crystals of this size grow at half the limiting rate

NOMINAL_SAUTER_UM = 57.0  # the surface-weighted mean size
NOMINAL_SURFACE = NOMINAL["Cs"] / NOMINAL_SAUTER_UM

NUCLEATION_G_L_DAY = 0.016
NUCLEATION_PER_K = -0.1
NOMINAL_SUPERSATURATION = 0.12
CROWDING_ORDER = 16.0  # how sharply a finer seed suppresses nucleation

AGGLOMERATING = 16  # only this many of the finest classes stick together
AGGLOMERATION = 4e-4  # per day, per g/L of partners
AGGLOMERATION_PER_K = 0.2

CUT_SIZE_UM = 60.0  # the classifier sends half of this size to product
CUT_SHARPNESS = 3.0

_VOLUMES = SIZES_UM**3
_TO_PRODUCT = 1 / (1 + (CUT_SIZE_UM / SIZES_UM) ** CUT_SHARPNESS)
# The share of each class that moves up one at unit growth. The last class has nowhere to go.
_GROWS = np.append((SIZES_UM / (SIZES_UM + HALF_GROWTH_UM))[:-1], 0.0)
_SWELLS = np.append(_VOLUMES[1:] / _VOLUMES[:-1], 1.0)
# Pairs meet at a rate of (L1 * L2)^1.5, here over L2^3 because the state is mass, not number.
_COLLISIONS = np.divide.outer(SIZES_UM[:AGGLOMERATING], SIZES_UM[:AGGLOMERATING]) ** 1.5


def _sieve_shares() -> np.ndarray:
    """The share of each class (columns) that counts towards each size tag (rows)."""
    sieves = np.array([*UNDERSIZE_SIEVES_UM, OVERSIZE_SIEVE_UM])
    shares = ((sieves[:, None] - SIZES_UM) / CLASS_WIDTH_UM + 0.5).clip(0, 1)
    shares[-1] = 1 - shares[-1]
    return shares


def _agglomerate_shares() -> np.ndarray:
    """Where the mass of a class lands (rows) on joining another (columns run over the pairs)."""
    joined = np.add.outer(_VOLUMES[:AGGLOMERATING], _VOLUMES[:AGGLOMERATING]).ravel()
    # Interpolating in 1 / volume keeps both the mass and the number of crystals.
    return np.array([np.interp(-1 / joined, -1 / _VOLUMES, unit) for unit in np.eye(len(SIZES_UM))])


_SIEVE_SHARES = _sieve_shares()
_AGGLOMERATE_SHARES = _agglomerate_shares()


class PrecipitationArea:
    """The true process, with no operator and no measurement error."""

    def __init__(self, trains: int) -> None:
        self.trains = trains
        shape = np.exp(-2 * np.log(SIZES_UM / 65) ** 2) / SIZES_UM
        self.solids = NOMINAL["Cs"] * shape / shape.sum()  # g/L in each size class
        self.alumina = [NOMINAL["A"] / 2] * STAGES  # g/L dissolved in each stage
        self.caustic = NOMINAL["C"]  # g/L
        self.product = 0.0  # g/L of solids drawn off during the last day

    @property
    def volume_m3(self) -> float:
        return self.trains * TRAIN_VOLUME_M3

    def add_train(self) -> None:
        """Start another train. It fills with liquor, so the seed is spread thinner for some days."""
        self.solids *= self.trains / (self.trains + 1)
        self.trains += 1

    def advance(
        self,
        inputs: Mapping[str, float],
        seed_flow: float = 0.0,
        seed_source: "PrecipitationArea | None" = None,
        impurity: float = 0.0,
    ) -> dict[str, float]:
        """Run one day on the tags in `NOMINAL` and return the `OUTPUTS`.

        `seed_flow` (m3/h) arrives from `seed_source`, or leaves if it is negative. `impurity` is an
        unmeasured disturbance: the logarithm of a factor on nucleation.
        """
        warmth = inputs["T1"] - NOMINAL["T1"]
        surface = float(self.solids @ (1 / SIZES_UM))
        total = float(self.solids.sum())
        hydrate, supersaturation = self._precipitate(inputs, surface)
        drive = (supersaturation / NOMINAL_SUPERSATURATION) ** 2
        breeding = 2 / (1 + (NOMINAL_SAUTER_UM * surface / total) ** CROWDING_ORDER)
        nuclei = NUCLEATION_G_L_DAY * drive**2 * breeding * exp(NUCLEATION_PER_K * warmth + impurity)
        self._grow(hydrate - nuclei)
        self.solids[0] += min(nuclei, hydrate)
        self._agglomerate(AGGLOMERATION * drive * exp(AGGLOMERATION_PER_K * warmth))
        seed = 24 * seed_flow * SEED_SLURRY_G_L / self.volume_m3
        origin = (seed_source or self).solids
        self.solids += origin * (seed / origin.sum())
        self._draw_product(hydrate + seed + (total - inputs["Cs"]) / SOLIDS_SETTLING_DAYS)
        percent = _SIEVE_SHARES @ self.solids * (100 / self.solids.sum())
        return dict(zip(OUTPUTS, [*percent.tolist(), self.alumina[-1] / self.caustic], strict=True))

    def _precipitate(self, inputs: Mapping[str, float], surface: float) -> tuple[float, float]:
        """Step the liquor. Returns the hydrate formed (g/L) and the mean supersaturation (A - A*) / C."""
        turnover = 24 * inputs["Q"] / self.volume_m3
        self.caustic = (self.caustic + turnover * inputs["C"]) / (1 + turnover)
        carbonate = inputs["S"] - inputs["C"] - (NOMINAL["S"] - NOMINAL["C"])
        activity = GROWTH_G_L_DAY * surface / NOMINAL_SURFACE * exp(GROWTH_PER_CARBONATE * carbonate)
        through = STAGES * turnover
        upstream, precipitated, supersaturation = inputs["A"], 0.0, 0.0
        for stage in range(STAGES):
            warmth = inputs["T1"] + (inputs["Tn"] - inputs["T1"]) * stage / (STAGES - 1) - NOMINAL["T1"]
            soluble = self.caustic * SOLUBILITY_AC * exp(SOLUBILITY_PER_K * warmth)
            rate = activity * exp(GROWTH_PER_K * warmth) / self.caustic**2 / (1 + through)
            mixed = (self.alumina[stage] + through * upstream) / (1 + through)
            # A stage turns over faster than the step, so solve excess + rate * excess^2 = supply implicitly.
            supply = max(mixed - soluble, 0.0)
            excess = 2 * supply / (1 + sqrt(1 + 4 * rate * supply))
            upstream = self.alumina[stage] = mixed - (supply - excess)
            precipitated += (supply - excess) * (1 + through)
            supersaturation += excess / self.caustic
        return HYDRATE_PER_ALUMINA * precipitated / STAGES, supersaturation / STAGES

    def _grow(self, hydrate: float) -> None:
        """Move crystals up, at most one class a pass, until they have taken up the hydrate."""
        while hydrate > 0:
            moving = self.solids * _GROWS
            uptake = float(moving @ (_SWELLS - 1))
            moving *= min(hydrate / uptake, 1.0)
            self.solids -= moving
            self.solids[1:] += (moving * _SWELLS)[:-1]
            hydrate -= uptake

    def _agglomerate(self, kernel: float) -> None:
        fines = self.solids[:AGGLOMERATING]
        meetings = _COLLISIONS * (kernel * fines)
        # Implicit, so that no class goes negative.
        joining = meetings * (fines / (1 + meetings.sum(axis=1)))[:, None]
        fines -= joining.sum(axis=1)
        self.solids += _AGGLOMERATE_SHARES @ joining.ravel()

    def _draw_product(self, wanted: float) -> None:
        """The classifier favours coarse crystals. What is not drawn off returns as seed."""
        coarse = self.solids * _TO_PRODUCT
        available = float(coarse.sum())
        self.product = min(max(wanted, 0.0), available)
        self.solids -= coarse * (self.product / available)
