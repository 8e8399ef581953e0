"""The search space. Sizes are offered only where the parameter budget can still be met."""

from bisect import bisect_left, bisect_right
from functools import cache
from typing import Any

import optuna

from ..config import Architecture, Area
from ..data.schema import TableSchema
from ..errors import ConfigError
from ..models.budget import MAX_PARAMETERS, MIN_NETWORK_PARAMETERS
from ..models.encoder import autoencoder_shape
from ..models.families import family
from ..models.network import Widths
from ..models.networks import build_network

CELLS = ("sigmoid", "tanh", "relu")
_OUR_SIZES = {"kernel": range(2, 7), "filters": range(4, 25), "units_1": range(4, 49)}
_DROPOUTS = (0.0, 0.1, 0.3)
_MIN_DAYS = 14  # with fewer, the time of day would mostly tell a network where in the records it is
_WIDE = 8  # observed tags: fewer are not worth encoding
_FIRST_SIZE = 4_500  # the parameters that the first trials aim at
_PAPER_SIZES = {"kernel": range(3, 37), "filters": range(4, 51), "units_1": range(8, 51), "units_2": range(8, 51)}
_PAPER_HISTORY = (60, 200)


class Space:
    """The paper's sampler searches the paper's plain networks; ours searches anchored ones."""

    def __init__(self, area: Area, widths: Widths, base_parameters: int = 0, days: float = 0) -> None:
        self.search, self.widths = area.search, widths
        self.anchored = area.search.sampler != "paper"
        self.budget = MAX_PARAMETERS - base_parameters
        self.sizes = _OUR_SIZES if self.anchored else _PAPER_SIZES
        our_history = (8, min(max(24, widths.horizon), 100))
        self.clocks = (True, False) if days >= _MIN_DAYS else (False,)
        offered = self.search.features
        if "features" not in self.search.model_fields_set:
            offered = (
                ("raw", "encoder")
                if not self.anchored
                else offered[: 1 + bool(widths.observed) + 3 * (widths.observed >= _WIDE)]
            )
        self.history = area.search.history or (our_history if self.anchored else _PAPER_HISTORY)
        # Optuna needs the same choices in every trial, so an input is offered only if every family can afford it.
        self.features = [
            features
            for features in offered
            if all(
                self._count(self._bound({"family": name, "features": features, "clock": self.clocks[0]}, 0))
                <= self.budget
                for name in self.search.families
            )
        ]
        if not self.features:
            raise ConfigError(
                f"No network on {widths.outputs} outputs and {widths.planned} planned tags fits in "
                f"{MAX_PARAMETERS:,} parameters. Split the area, or list fewer controls."
            )

    def first_trials(self) -> list[dict[str, Any]]:
        """Each family, and then each input and form, in a small plain network. The sampler goes on from there."""
        families = self.search.families
        if not self.anchored:
            return [{"family": name} for name in families]
        forms = [
            {"levels": True, "increments": False},
            {"levels": True, "increments": True},
            {"levels": False, "increments": True},
        ]
        plans = [(name, self.features[0]) for name in families] + [(families[0], self.features[0])] * 2
        plans += [(families[0], features) for features in self.features[1:]]
        forms = [*[forms[0]] * len(families), *forms[1:], *[forms[2]] * len(self.features)]
        trials = []
        for (name, features), form in zip(plans, forms, strict=False):
            chosen = {"family": name, "features": features, "clock": self.clocks[0]} | form
            for size, wanted in {"kernel": 3, "filters": 12, "units_1": 48}.items():
                if size in self._sizes_of(name):
                    options = self._affordable(chosen, size)
                    small = [
                        each
                        for each in options
                        if each <= wanted and self._count(self._bound(chosen | {size: each}, 0)) <= _FIRST_SIZE
                    ]
                    chosen[size] = max(small, default=options[0])
            history = min(max(12, self.history[0]), self.history[1])
            trials.append(chosen | {"cell_1": "tanh", "history": history, "dropout": 0.0, "recurrent_dropout": 0.0})
        return trials

    def suggest(self, trial: optuna.Trial) -> Architecture:
        chosen: dict[str, Any] = {
            "family": trial.suggest_categorical("family", self.search.families),
            "features": trial.suggest_categorical("features", self.features),
        }
        if self.anchored:
            choices = {"levels": (True, False), "increments": (True, False), "clock": self.clocks}
            chosen |= {name: trial.suggest_categorical(name, options) for name, options in choices.items()}
        for name in self._sizes_of(chosen["family"]):
            options = self._affordable(chosen, name)
            chosen[name] = trial.suggest_int(name, options[0], options[-1], log=self.anchored)
        cells = [trial.suggest_categorical(f"cell_{layer}", CELLS) for layer in (1, 2) if f"units_{layer}" in chosen]
        history = trial.suggest_int("history", *self.history, log=self.anchored)
        dropouts = {
            name: trial.suggest_categorical(name, _DROPOUTS) if self.anchored else trial.suggest_float(name, 0, most)
            for name, most in (("dropout", 0.3), ("recurrent_dropout", 0.45))
        }
        return self._architecture(chosen, cells=cells, history=history, **dropouts)

    def _affordable(self, chosen: dict[str, Any], name: str) -> range:
        """The count grows with every size, so each end of the range is found by bisection."""
        options = self.sizes[name]
        low = bisect_left(
            options, MIN_NETWORK_PARAMETERS, key=lambda size: self._count(self._bound(chosen | {name: size}, -1))
        )
        stop = bisect_right(options, self.budget, key=lambda size: self._count(self._bound(chosen | {name: size}, 0)))
        if low >= stop:
            raise ConfigError(f"The family '{chosen['family']}' cannot meet the parameter budget on this table.")
        return options[low:stop]

    def _sizes_of(self, name: str) -> dict[str, range]:
        convolutional = family(name).convolutional
        return {size: options for size, options in self.sizes.items() if convolutional or size.startswith("units")}

    def _bound(self, chosen: dict[str, Any], end: int) -> Architecture:
        """With the sizes not yet chosen at their smallest (0) or largest (-1)."""
        rest = {name: options[end] for name, options in self._sizes_of(chosen["family"]).items()}
        return self._architecture(rest | chosen, history=1)

    def _architecture(self, chosen: dict[str, Any], **others: Any) -> Architecture:
        keys = {name: value for name, value in chosen.items() if not name.startswith("units")}
        # One dense layer cannot reach the smallest size.
        units = [size for name, size in sorted(chosen.items()) if name.startswith("units")]
        units *= 3 if self.anchored and chosen["family"] == "mlp" else 1
        return Architecture(units=tuple(units), anchored=self.anchored, **keys, **others)

    def _count(self, architecture: Architecture) -> int:
        return network_parameters(architecture, self.widths)


def check_settings(area: Area, schema: TableSchema) -> None:
    """Raise now what would otherwise stop the search after pretraining."""
    widths = Widths.of(schema, autoencoder_shape(len(schema.columns), area.autoencoder).sizes[-1])
    if area.network:
        network_parameters(area.network, widths)
    else:
        Space(area, widths)


@cache
def network_parameters(architecture: Architecture, widths: Widths) -> int:
    return build_network(architecture, widths).n_parameters
