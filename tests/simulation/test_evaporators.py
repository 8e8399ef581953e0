import numpy as np
import pytest

from plantcast.simulation import evaporators as ev

SALT_SHARE, BRINE_TEMPERATURE = 0.25, 60.0


def run(minutes=2000, steam=144.0, cooling_water=26.0):
    supply = np.ones((minutes, ev.EFFECTS), ev.SUPPLY)
    supply["brine_salt_share"], supply["brine_temperature"] = SALT_SHARE, BRINE_TEMPERATURE
    return ev.run_evaporators(np.full(minutes, steam), np.full(minutes, cooling_water), supply)


def test_water_boils_at_one_atmosphere():
    assert ev.saturation_pressure(np.array(100.0)) == pytest.approx(101.3, abs=0.2)


def test_salt_and_water_are_conserved():
    effects = run()
    salt_in = SALT_SHARE * effects["feed"]
    water_in = effects["feed"] - salt_in + effects["wash_water"]
    gains = {
        "salt": salt_in - effects["salt_out"],
        "water": water_in - effects["vapour"] - effects["water_out"],
    }
    for name, gain in gains.items():
        assert np.allclose(np.diff(effects[name], axis=0), gain[1:] / 60, atol=1e-3)


def test_heat_passes_down_the_train_less_what_warms_the_feed():
    effects = run()[500:]
    assert (np.diff(effects["temperature"]) < -10).all()
    boiled_off = effects["vapour"] * ev.LATENT_HEAT_MJ_T
    assert np.allclose(boiled_off[:, :-1], effects["heat"][:, 1:])
    inflow = effects["feed"] + effects["wash_water"]
    warming = inflow * ev.SPECIFIC_HEAT_MJ_T_K * (effects["temperature"] - BRINE_TEMPERATURE)
    assert effects["heat"].mean(axis=0) == pytest.approx((boiled_off + warming).mean(axis=0), rel=0.005)


@pytest.mark.parametrize(("change", "sign"), [({"steam": 150.0}, 1), ({"cooling_water": 32.0}, -1)])
def test_a_hotter_end_warms_every_effect_and_the_span_sets_the_output(change, sign):
    base, moved = run()[500:], run(**change)[500:]
    assert (moved["temperature"].mean(axis=0) > base["temperature"].mean(axis=0)).all()
    assert np.sign(moved["salt_out"].mean() - base["salt_out"].mean()) == sign


def test_levels_hold_while_legs_purge_and_washes_clear_the_fouling():
    effects = run(minutes=10_000)[500:]
    assert np.abs(effects["level"] - ev.LEVEL_AIM).max() < 8
    purges = (np.diff(effects["mode"], axis=0) == 1) & (effects["mode"][1:] == ev.PURGE)
    assert 30 < len(effects) / purges.sum(axis=0).mean() < 90
    assert (effects["mode"] == ev.WASH).any(axis=0).all()
    assert effects["fouling"].max() < 1.02 * ev.WASH_AT_FOULING
