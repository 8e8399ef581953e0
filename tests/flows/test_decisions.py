# ruff: noqa: F811
import pandas as pd
import pytest

from plants import HORIZON
from production import RECORDS, strong, works  # noqa: F401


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


def test_the_commands_show_responses_and_backtest_without_a_plan(works, commands):
    works.add_champion(strong())
    works.write(RECORDS[:760])
    done = commands.run(works.home, "responses", works.file, "--out", "table.csv", "--curves", "curves.csv")
    assert (done.returncode, done.stderr) == (0, "") and "Settling time" in done.stdout
    assert pd.read_csv("table.csv")["gain"].tolist() == pytest.approx([2, 0.1], rel=0.1)
    assert pd.read_csv("curves.csv")["response"][:5].tolist() == pytest.approx([0, 0, 0, 2, 2], abs=0.05)
    assert (works.folder / "responses.png").stat().st_size > 10_000

    widths = []
    for options in ([], ["--no-plan"]):
        assert commands.run(works.home, "backtest", works.file, "--out", "past.csv", *options).returncode == 0
        widths.append(pd.read_csv("past.csv").eval("upper - lower").mean())
    assert widths[1] > 5 * widths[0]
