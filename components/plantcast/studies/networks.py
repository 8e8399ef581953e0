"""The gibbsite paper's comparisons of networks: by architecture, by width and by kernel size."""

from functools import partial

from .comparison import Candidate, StudySetup

_CELL = "tanh"  # Keras's default: the paper names no cell for these comparisons
_MLP_UNITS, _LSTM_UNITS, _UNITS_AFTER_CONVOLUTION, _FILTERS = 32, 30, 10, 50
_WIDTHS = (10, 20, 30, 40, 50)
_KERNELS = (3, 7, 14, 21, 28, 36)
_BEST_KERNELS = {"cnn-lstm": 14, "tcn-lstm": 28}


def architectures(setup: StudySetup) -> list[Candidate]:
    return [
        *(_mlp(setup, layers) for layers in (1, 2, 3)),
        _lstm(setup, _LSTM_UNITS),
        *(_convolutional(setup, family, kernel) for family, kernel in _BEST_KERNELS.items()),
    ]


def widths(setup: StudySetup) -> list[Candidate]:
    sizes = sorted(set(setup.options.sizes or _WIDTHS))
    return [_lstm(setup, units)._replace(series="LSTM", size=units) for units in sizes]


def kernels(setup: StudySetup) -> list[Candidate]:
    return [
        _convolutional(setup, family, kernel)._replace(series=family.upper(), size=kernel)
        for family in _BEST_KERNELS
        for kernel in sorted(set(setup.options.sizes or _KERNELS))
    ]


def _mlp(setup: StudySetup, layers: int) -> Candidate:
    # It works on each step alone, so a longer history would cost time and change nothing.
    fit = partial(setup.train, family="mlp", units=[_MLP_UNITS] * layers, cells="relu", history=1)
    return Candidate(f"MLP {layers}x{_MLP_UNITS}", fit)


def _lstm(setup: StudySetup, units: int) -> Candidate:
    return Candidate(f"LSTM 2x{units}", partial(setup.train, units=[units] * 2, cells=_CELL))


def _convolutional(setup: StudySetup, family: str, kernel: int) -> Candidate:
    units, filters = [_UNITS_AFTER_CONVOLUTION] * 2, setup.options.filters or _FILTERS
    fit = partial(setup.train, family=family, units=units, cells=_CELL, filters=filters, kernel=kernel)
    return Candidate(f"{family.upper()} kernel {kernel}", fit)
