# ruff: noqa: F811
import getpass
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest

from plantcast.app.maintenance import prune
from plantcast.app.promotion import champion_history, rollback
from plantcast.app.status import area_status
from plantcast.errors import ConfigError, ModelError
from plantcast.registry import aliases, packaging
from plantcast.registry.runs import find_runs
from plants import fit, forecast
from production import PINNED, RECORDS, as_if_fitted_on, strong, weak, works  # noqa: F401


def evidence(works, version):
    return json.loads(works.tags(version)["gate_evidence"])


def copies(works, count, **tags):
    """More versions of the newest one's files, which is quicker than packaging them again."""
    newest = next(iter(works.registered.versions().values()))
    for _ in range(count):
        made = works.store.client.create_model_version(works.name, newest.source, newest.run_id, newest.tags | tags)
        works.store.client.set_registered_model_alias(works.name, "challenger", made.version)


def test_the_first_champion_is_judged_on_its_test_period_and_the_move_is_recorded(works):
    works.register(strong())
    assert works.promote()[0].passed
    (move,) = champion_history(works.area)
    assert (works.champion, move.kind, move.version, move.before) == (1, "promote", 1, None)
    assert move.who.startswith(getpass.getuser()) and "persistence" in move.why and pd.Timestamp(move.when).tz
    assert works.tags(1)["gate"].startswith("passed")
    assert works.promote()[0].reason == "nothing was changed"


def test_a_random_walk_is_refused_although_its_control_gives_it_away(works):
    random = np.random.default_rng(0)
    walk = random.normal(size=len(RECORDS)).cumsum()
    records = pd.DataFrame({"level": walk, "valve": np.roll(walk, 1) + random.normal(0, 0.1, len(walk))}, RECORDS.index)
    works.write(records[1:], targets=["level"])
    works.register(fit(records[1:], targets=["level"], **PINNED))
    assert [decision.outcome for decision in works.promote()] == ["refused"]


def test_an_old_champion_is_judged_on_the_part_of_the_test_period_that_it_never_saw(works):
    works.add_champion(as_if_fitted_on(620, weak()))
    works.register(strong())
    assert works.promote()[0].passed
    found = evidence(works, 2)
    assert (works.champion, found["champion"], found["period"]) == (2, 1, "its test period")
    assert pd.Timestamp(found["from"]) == RECORDS.index[619] > strong()[1]["origin"].min()
    assert found["relative_mae"]["champion"]["level"] < 1


def test_a_challenger_waits_for_exactly_the_records_it_asks_for(works):
    works.add_champion(as_if_fitted_on(700, weak()))
    works.register(strong())
    works.write(RECORDS[:710])
    (decision,) = works.promote()
    assert (decision.outcome, works.champion) == ("waiting", 1) and "needs 14 more records" in works.tags(2)["gate"]
    works.write(RECORDS[:724])
    assert works.promote()[0].period == "the records since the fit"
    assert pd.Timestamp(evidence(works, 2)["from"]) == RECORDS.index[699]


@pytest.mark.parametrize(("challenger", "reason"), [(weak, "clearly worse than champion"), (strong, "no gain")])
def test_a_worse_or_equal_challenger_is_refused(works, challenger, reason):
    works.add_champion(strong())
    works.register(challenger())
    works.write(RECORDS)
    (decision,) = works.promote()
    assert (decision.outcome, works.champion) == ("refused", 1) and reason in works.tags(2)["gate"]
    assert pd.Timestamp(evidence(works, 2)["from"]) >= RECORDS.index[699]


@pytest.mark.parametrize("with_champion", [True, False])
def test_frequent_retraining_does_not_starve_the_gate_even_with_retention(works, with_champion):
    (works.add_champion if with_champion else works.register)(as_if_fitted_on(899 if with_champion else 600, weak()))
    works.register(as_if_fitted_on(900, strong()))
    for rows in (1190, 1200):
        works.register(as_if_fitted_on(rows, (strong()[0], strong()[1][:12])))
    works.write(RECORDS, retention={"versions": 1})
    prune(works.area)
    assert [(each.version, each.outcome) for each in works.promote()] == [(4, "waiting"), (2, "passed")]
    assert works.champion == 2


def test_a_champion_that_cannot_read_the_records_leaves_only_force(works):
    works.add_champion(weak())
    works.register(strong())
    works.write(RECORDS.drop(columns="feed"))
    with pytest.raises(ModelError, match=r"feed.*`force=True`"):
        works.promote()
    assert works.force("feed is gone").reason == "forced, in place of version 1"


def test_rollbacks_walk_back_and_automatic_promotion_does_not_undo_them(works):
    works.add_champion(strong())
    for _ in range(2):
        copies(works, 1)
        works.force("newer")
    assert [rollback(works.area).version for _ in range(2)] == [2, 1]
    with pytest.raises(ModelError, match="no earlier champion"):
        rollback(works.area)
    assert "only a person" in works.promote(automatic=True)[0].reason
    assert works.champion == 1


def test_rollback_undoes_what_was_done_by_hand(works):
    client = works.store.client
    works.add_champion(strong())
    copies(works, 2)
    works.force("newer", "2")
    client.set_registered_model_alias(works.name, "champion", "3")
    assert rollback(works.area).version == 2
    client.delete_registered_model_alias(works.name, "champion")
    assert rollback(works.area).version == 2
    client.delete_model_version(works.name, "2")
    assert rollback(works.area).version == 1
    assert [move.kind for move in champion_history(works.area)][2:] == ["by hand", "rollback"] * 3


def test_moves_at_once_lose_none(works):
    works.add_champion(strong())
    copies(works, 6)
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda number: works.force("race", str(number)), range(2, 8)))
    made = champion_history(works.area)
    assert sorted(move.version for move in made) == list(range(1, 8))
    assert [move.before for move in made[1:]] == [move.version for move in made[:-1]]
    assert works.champion == made[-1].version


def test_a_lock_left_by_a_killed_process_is_broken(works, monkeypatch):
    works.register(strong())
    works.store.client.create_registered_model(f"{works.name}@lock")
    monkeypatch.setattr(aliases, "ABANDONED_SECONDS", 1)
    assert works.force("go").version == 1


def test_a_slow_holder_neither_moves_the_alias_nor_frees_the_lock_that_another_has_taken_over(works, monkeypatch):
    works.register(strong())
    monkeypatch.setattr(aliases, "ABANDONED_SECONDS", 0.5)
    with ExitStack() as slow:
        outdated = slow.enter_context(aliases.alias_lock(works.registered))
        with aliases.alias_lock(works.registered) as history:
            with pytest.raises(ModelError, match="took over the lock"):
                outdated.move("force", 1, "late")
            slow.close()
            assert works.store.client.get_registered_model(f"{works.name}@lock")
            history.move("force", 1, "in time")
    assert [change.why for change in champion_history(works.area)] == ["in time"]


@pytest.mark.parametrize("reason", [" ", "x" * 1001])
def test_force_needs_a_real_reason(works, reason):
    with pytest.raises(ConfigError, match="`reason=`"):
        works.force(reason)


def test_retention_is_opt_in_and_spares_every_champion_and_the_challenger(works):
    works.add_champion(strong())
    for _ in range(5):
        works.register(strong())
    works.store.client.set_registered_model_alias(works.name, "champion", "3")
    rollback(works.area)
    works.store.client.set_registered_model_alias(works.name, "challenger", "4")
    for rows in (700, 701, 702):
        works.forecast_log.write(1, forecast(strong()[0], RECORDS[:rows]).table)
    assert not prune(works.area)

    works.write(RECORDS[:700], retention={"versions": 1, "trials": 1, "forecasts": 2})
    assert prune(works.area) == {"versions": 2, "trials": 2, "forecasts": 1}
    kept = works.registered.versions()
    assert list(kept) == [6, 4, 3, 1]
    trials = find_runs(works.store, works.plant_name, "tags.optuna_trial = '0'")
    assert {run.record.tags["mlflow.parentRunId"] for run in trials} == {each.run_id for each in kept.values()}
    assert works.forecast_log.runs()[-1].record.tags["mlflow.runName"] == f"tank {RECORDS.index[700]}"


def test_the_commands(works, commands):
    works.add_champion(strong())
    copies(works, 1)
    refused = commands.run(works.home, "promote", works.file)
    assert refused.returncode == 1 and "24 more records" in refused.stderr
    assert "--reason" in commands.run(works.home, "promote", works.file, "--force").stderr
    assert commands.run(works.home, "promote", works.file, "--force", "--reason", "[bold]new train").returncode == 0
    assert "version 1 is the champion, in place of version 2" in commands.run(works.home, "rollback", works.file).stdout
    assert "[bold]new train" in commands.run(works.home, "history", works.file).stdout


def test_a_users_own_tag_does_not_break_status(works):
    works.add_champion(strong())
    for key, text in {"test_owner": "the lab", "test_coverage": "0.8"}.items():
        works.store.client.set_model_version_tag(works.name, "1", key, text)
    scores = area_status(works.area)["scores"]["champion"]
    assert scores["test_coverage"] == 0.8 and "test_owner" not in scores


def test_a_library_that_was_upgraded_during_training_is_not_stored_with_the_model(works, monkeypatch):
    upgraded = shutil.copytree(
        packaging.PACKAGE_FOLDER, works.folder / "upgraded", ignore=shutil.ignore_patterns("*.nbc")
    )
    (upgraded / "api.py").write_text("")
    monkeypatch.setattr(packaging, "PACKAGE_FOLDER", upgraded)
    with pytest.raises(ModelError, match="changed during this run"):
        works.register(strong())
    assert not works.registered.versions()
