"""Moving the `champion` alias: through the gate, by force, or back."""

from collections.abc import Iterator

import pandas as pd

from ..errors import ConfigError, ModelError
from ..evaluation.gate import MIN_BLOCKS
from ..registry.aliases import AliasChange, alias_lock
from ..registry.versions import CHALLENGER, Version
from .areas import PlantArea
from .gate import SINCE_FIT, GateDecision, PromotionGate, stored_forecaster

MAX_REASON = 1000


def promote(
    area: PlantArea,
    which: str | int = CHALLENGER,
    force: bool = False,
    reason: str | None = None,
    automatic: bool = False,
) -> list[GateDecision]:
    """The decisions made. If the last one passed, its version is the champion.

    A challenger that is too new to evaluate does not hold up an earlier one that has waited long enough.
    An `automatic` promotion never brings back a former champion, which would undo a rollback.
    """
    if force != (reason is not None):
        raise ConfigError("`force=True` and `reason=` go together: say why the gate is overridden.")
    reason, model = reason if reason is None else _checked(reason), area.registered
    candidate = model.find(which)
    with alias_lock(model) as history:
        champion, former, number = history.champion, history.champions, candidate.number
    if number == champion:
        return [GateDecision(number, True, "nothing was changed")]
    if reason:
        return [_force(area, candidate, reason)]
    if automatic and number in former:
        return [GateDecision(number, False, "it was the champion before, so only a person may promote it")]

    gate = PromotionGate(area, model.find(champion) if champion else None)
    decisions = [gate.decide(candidate)]
    if which == CHALLENGER and not decisions[0].passed and decisions[0].period != SINCE_FIT:
        waiting = [each for key, each in model.versions().items() if max(former, default=0) < key < number]
        decisions += _decide_on_waiting(gate, waiting)
    for decision in decisions:
        gate.record(decision)
    if (last := decisions[-1]).passed:
        with alias_lock(model) as history:
            if history.champion == champion:
                history.move("promote", last.version, f"{'automatically, ' * automatic}passed the gate {last.reason}")
            elif history.champion != last.version:
                raise ModelError(f"The champion of {model.name} changed while the gate ran. Promote again.")
    return decisions


def _decide_on_waiting(gate: PromotionGate, waiting: list[Version]) -> Iterator[GateDecision]:
    """On the newest that has waited long enough. Trying them all would let one through by luck."""
    latest_fit = pd.to_datetime(gate.records().index[-1], utc=True) - MIN_BLOCKS * gate.area.horizon_length
    for version in waiting:
        if version.fitted_until is None or version.fitted_until > latest_fit:
            continue
        try:
            decision = gate.decide(version, use_test_period=False)
        except ModelError:  # it may be from before a change of tags, and nobody asked for it by name
            continue
        if decision.period:
            yield decision
            return


def _force(area: PlantArea, version: Version, reason: str) -> GateDecision:
    """Skips the gate, but not the check that the model loads."""
    stored_forecaster(area, version)
    verdict = version.tags.get("gate", "")
    with alias_lock(area.registered) as history:
        change = history.move("force", version.number, reason)
        overridden = f" (overrides {verdict})" * verdict.startswith("refused")
        area.registered.set_tag("gate", f"forced: {reason}{overridden}", version.number)
    return GateDecision(version.number, True, "forced" + f", in place of version {change.before}" * bool(change.before))


def rollback(area: PlantArea, reason: str | None = None) -> AliasChange:
    """Undoes the last change that is not undone yet. Versions deleted since are passed over."""
    why = "rolled back" if reason is None else _checked(reason)
    with alias_lock(area.registered) as history:
        existing = area.registered.versions()
        for version in reversed(_replaced(history.changes)):
            if version in existing and version != history.champion:
                stored_forecaster(area, existing[version])  # the alias must not move to a model that cannot load
                return history.move("rollback", version, why)
    fix = "To choose a version, use `promote` with `model=`, `force=True` and `reason=`."
    raise ModelError(f"{area.model_name} has no earlier champion to go back to. {fix}")


def champion_history(area: PlantArea) -> list[AliasChange]:
    with alias_lock(area.registered) as history:
        return history.changes


def _replaced(changes: list[AliasChange]) -> list[int]:
    """The champions that rollbacks can return to, oldest first."""
    stack: list[int] = []
    for change in changes:
        if change.kind == "rollback":
            while stack and stack.pop() != change.version:
                pass
        elif change.before:
            stack.append(change.before)
    return stack


def _checked(reason: str) -> str:
    if not 0 < len(reason := reason.strip()) <= MAX_REASON:
        raise ConfigError(f"`reason=` takes 1 to {MAX_REASON:,} characters, not {len(reason):,}.")
    return reason
