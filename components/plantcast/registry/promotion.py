"""Moving the `champion` alias: through the gate, by force, or back."""

from collections.abc import Iterator

import pandas as pd
from mlflow.entities.model_registry import ModelVersion

from ..config import Area
from ..data.grid import Grid
from ..errors import ConfigError, ModelError
from ..evaluation.gate import FEWEST_BLOCKS
from .catalogue import all_versions, fitted_until
from .hearing import SINCE_FIT, Hearing, Ruling
from .moves import Move, exclusively, former_champions
from .store import Store
from .versions import CHALLENGER, find_version, open_forecaster

LONGEST_REASON = 1000


def promote(store: Store, name: str, area: Area, which: str = CHALLENGER, automatic: bool = False) -> list[Ruling]:
    """The rulings made. If the last one passed, its version is the champion.

    A challenger that is too new to judge does not hold up an earlier one that has waited long enough.
    An `automatic` promotion never brings back a former champion, which would undo a rollback.
    """
    candidate = find_version(store, name, which)
    with exclusively(store, name) as ledger:
        champion, former, number = ledger.champion, former_champions(ledger.moves), int(candidate.version)
    if number == champion:
        return [Ruling(number, True, "it is the champion already")]
    if automatic and number in former:
        return [Ruling(number, False, "it was the champion before, so only a person may promote it")]

    hearing = Hearing(store, area, find_version(store, name, champion) if champion else None)
    rulings = [hearing.rule(candidate)]
    if which == CHALLENGER and not rulings[0].passed and rulings[0].period != SINCE_FIT:
        waiting = [each for key, each in all_versions(store, name).items() if max(former, default=0) < key < number]
        rulings += _first_ruling(hearing, waiting, area)
    for ruling in rulings:
        hearing.record(name, ruling)
    if (last := rulings[-1]).passed:
        with exclusively(store, name) as ledger:
            if ledger.champion == champion:
                ledger.move("promote", last.version, f"{'automatically, ' * automatic}passed the gate {last.reason}")
            elif ledger.champion != last.version:
                raise ModelError(f"The champion of {name} changed while the gate was judging. Promote again.")
    return rulings


def _first_ruling(hearing: Hearing, waiting: list[ModelVersion], area: Area) -> Iterator[Ruling]:
    """On the newest that has waited long enough. Trying them all would let one through by luck."""
    ripe = pd.to_datetime(hearing.records.index[-1], utc=True) - FEWEST_BLOCKS * horizon_length(area)
    for version in waiting:
        if (until := fitted_until(version)) is None or until > ripe:
            continue
        try:
            ruling = hearing.rule(version, use_test_period=False)
        except ModelError:  # it may be from before a change of tags, and nobody asked for it by name
            continue
        if ruling.period:
            yield ruling
            return


def horizon_length(area: Area) -> pd.Timedelta:
    return area.horizon * Grid(area.step, pd.Timestamp(0)).length


def force(store: Store, name: str, reason: str, which: str = CHALLENGER) -> Move | None:
    """Skips the gate, but not the check that the model loads. None if it is the champion already."""
    reason, version = _checked(reason), find_version(store, name, which)
    open_forecaster(store, version)
    with exclusively(store, name) as ledger:
        if ledger.champion == int(version.version):
            return None
        overridden = (
            f" (overrides {version.tags['gate']})" if version.tags.get("gate", "").startswith("refused") else ""
        )
        store.client.set_model_version_tag(name, str(version.version), "gate", f"forced: {reason}{overridden}")
        return ledger.move("force", int(version.version), reason)


def rollback(store: Store, name: str, reason: str | None = None) -> Move:
    """Undoes the last move that is not undone yet. Versions deleted since are passed over."""
    why = "rolled back" if reason is None else _checked(reason)
    with exclusively(store, name) as ledger:
        existing = all_versions(store, name)
        for version in reversed(_replaced(ledger.moves)):
            if version in existing and version != ledger.champion:
                return ledger.move("rollback", version, why)
    raise ModelError(
        f"{name} has no earlier champion to go back to. To choose a version, "
        "run `plantcast promote --model NUMBER --force --reason TEXT`."
    )


def _replaced(moves: list[Move]) -> list[int]:
    """The champions that rollbacks can return to, oldest first."""
    stack: list[int] = []
    for move in moves:
        if move.kind == "rollback":
            while stack and stack.pop() != move.version:
                pass
        elif move.before:
            stack.append(move.before)
    return stack


def _checked(reason: str) -> str:
    if not 0 < len(reason := reason.strip()) <= LONGEST_REASON:
        raise ConfigError(f"--reason takes 1 to {LONGEST_REASON:,} characters, not {len(reason):,}.")
    return reason
