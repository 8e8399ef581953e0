# ruff: noqa: F811
import pandas as pd
import pytest

from plants import HORIZON
from production import strong, works  # noqa: F401


def test_the_commands_recommend_a_plan_and_compare_it(works, commands):
    works.add_champion(strong())
    done = commands.run(
        works.home, "recommend", works.file, "--goal", "level=110", "--out", "plan.csv", "--plot", "plan.svg"
    )
    assert (done.returncode, done.stderr) == (0, "") and "meets the goal for level" in done.stdout
    plan = pd.read_csv("plan.csv")
    assert list(plan) == ["time", "valve"] and len(plan) == HORIZON

    done = commands.run(
        works.home, "what-if", works.file, "--plan", "plan.csv", "--set", "valve=+2", "--out", "all.csv"
    )
    assert done.returncode == 0 and "hold their last values" in done.stdout
    ends = pd.read_csv("all.csv").query("tag == 'level'").groupby("plan")["forecast"].last()
    assert ends["plan.csv"] == pytest.approx(110, abs=1)
    assert ends["valve=+2"] - ends["hold"] == pytest.approx(4, abs=0.5)
    assert all((works.folder / name).stat().st_size > 10_000 for name in ("what-if.png", "plan.svg"))
    assert (
        "is an input"
        in commands.run(works.home, "what-if", works.file, "--plan", "plan.csv", "--out", "plan.csv").stderr
    )
