"""The papers' winning networks, as the plant file keys that `preset: NAME` stands for."""

from typing import Any

GIBBSITE_RECIPE: dict[str, Any] = {
    "optimizer": "rmsprop",
    "learning_rate": 0.001,
    "loss": "rmse",
    "batch": 128,
    "epochs": 200,
    "patience": 20,
    "samples_per_epoch": None,
    "average_weights": False,
}
# The gibbsite paper trains networks with convolutions ten times as long.
CONVOLUTION_PATIENCE_FACTOR = 10


def _gibbsite(
    units: list[int], cells: list[str], dropout: float, recurrent_dropout: float, history: int
) -> dict[str, Any]:
    return {
        "network": {
            "units": units,
            "cells": cells,
            "dropout": dropout,
            "recurrent_dropout": recurrent_dropout,
            "history": history,
            "anchored": False,
        },
        "recipe": GIBBSITE_RECIPE,
        "cleaning": {"outlier_z": 3.0, "outlier_window": 10, "smoothing": 3},
    }


PRESETS: dict[str, dict[str, Any]] = {
    "gibbsite-area3": _gibbsite([8, 20], ["sigmoid", "tanh"], 0.014, 0.44, 122),
    "gibbsite-area6": _gibbsite([30, 30], ["sigmoid", "sigmoid"], 0.15, 0.05, 100),
    "gibbsite-area10": _gibbsite([20, 15], ["sigmoid", "tanh"], 0.1, 0.38, 111),
    # The salt paper gives no LSTM size, history or recipe: these are ours, and the other paper's.
    "salt-ae-lstm": {
        "network": {"units": [32], "cells": "salt", "history": 60, "features": "encoder", "anchored": False},
        "recipe": GIBBSITE_RECIPE,
        "cleaning": {"outlier_z": "off", "smoothing": 1},
        "autoencoder": {"hidden": 200, "code": 50, "epochs": 126, "patience": 126, "samples_per_epoch": None},
    },
}
