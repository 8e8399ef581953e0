"""The gibbsite paper's network in Keras, on the back end that KERAS_BACKEND names."""

import keras


def build_network(network: dict, recipe: dict, horizon: int, outputs: int, xla: bool) -> keras.Model:
    """Only the horizon's steps reach the last dropout and the linear layer, as on our side."""
    first, second = (
        keras.layers.LSTM(units, cell, recurrent_dropout=network["recurrent_dropout"], return_sequences=True)
        for units, cell in zip(network["units"], network["cells"], strict=True)
    )
    model = keras.Sequential([first, keras.layers.Dropout(network["dropout"]), second])
    model.add(keras.layers.Lambda(lambda sequence: sequence[:, -horizon:]))
    model.add(keras.layers.Dropout(network["dropout"]))
    model.add(keras.layers.Dense(outputs))
    model.compile(keras.optimizers.RMSprop(recipe["learning_rate"]), _rmse, jit_compile=xla)
    return model


def _rmse(labels, forecasts):
    return keras.ops.sqrt(keras.ops.mean(keras.ops.square(forecasts - labels)))
