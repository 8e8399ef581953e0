"""Epochs of `fit` in Keras."""

import time

import keras
import numpy as np
from worker import WARM_UP_EPOCHS, median_interval, serve

from .keras_network import build_network


def time_epochs(windows_file: str, network: dict, recipe: dict, xla: bool) -> dict:
    windows, ends = np.load(windows_file), []
    sequences, labels = windows["sequences"], windows["labels"]
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.process_time()))
    model = build_network(network, recipe, *labels.shape[1:], xla)
    model.fit(sequences, labels, batch_size=recipe["batch"], epochs=recipe["epochs"], verbose=0, callbacks=[clock])
    return {"seconds": median_interval(ends[WARM_UP_EPOCHS - 1 :])}


if __name__ == "__main__":
    serve(time_epochs)
