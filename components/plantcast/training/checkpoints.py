"""Keeping finished trials, so that a stopped search need not train them again."""

from collections.abc import Callable
from contextlib import suppress
from typing import Protocol

from safetensors import SafetensorError

from ..utils.state import state_from_bytes, state_to_bytes
from .search import Launcher, TrialSpec
from .trainer import NetworkTrainer, TrainedNetwork


class Checkpoints(Protocol):
    def load_trial(self, number: int) -> bytes | None: ...

    def save_trial(self, number: int, checkpoint: bytes) -> None: ...


def with_checkpoints(
    launch: Launcher, trainer: NetworkTrainer, checkpoints: Checkpoints, restored: set[int]
) -> Launcher:
    """Restores a trial that has a checkpoint, and adds its number to `restored`. Any other is trained and saved."""

    def launch_or_restore(spec: TrialSpec) -> Callable[[], TrainedNetwork]:
        if saved := checkpoints.load_trial(spec.number):
            with suppress(SafetensorError):  # the file was cut short
                if (kept := trainer.restore(state_from_bytes(saved))).model.network.architecture == spec.architecture:
                    restored.add(spec.number)
                    return lambda: kept
        wait = launch(spec)

        def wait_and_save() -> TrainedNetwork:
            checkpoints.save_trial(spec.number, state_to_bytes((trained := wait()).to_state()))
            return trained

        return wait_and_save

    return launch_or_restore
