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
from ..models.network import Widths, build_network

CELLS = ("sigmoid", "tanh", "relu")
_OUR_SIZES = {"kernel": range(2, 13), "filters": range(4, 33), "units_1": range(4, 49), "units_2": range(8, 41)}
_PAPER_SIZES = {"kernel": range(3, 37), "filters": range(4, 51), "units_1": range(8, 51), "units_2": range(8, 51)}
_PAPER_HISTORY = (60, 200)


class Space:
    """The paper's sampler searches the paper's plain networks; ours searches anchored ones."""

    def __init__(self, area: Area, widths: Widths, base_parameters: int = 0) -> None:
        self.search, self.widths = area.search, widths
        self.anchored = area.search.sampler != "paper"
        self.budget = MAX_PARAMETERS - base_parameters
        self.sizes = _OUR_SIZES if self.anchored else _PAPER_SIZES
        our_history = (min(max(8, widths.horizon // 4), 100), min(max(24, 2 * widths.horizon), 400))
        self.history = area.search.history or (our_history if self.anchored else _PAPER_HISTORY)
        # Optuna needs the same choices in every trial, so an input is offered only if every family can afford it.
        self.features = [
            features
            for features in self.search.features
            if all(
                self._count(self._bound({"family": name, "features": features}, 0)) <= self.budget
                for name in self.search.families
            )
        ]
        if not self.features:
            raise ConfigError(
                f"No network on {widths.outputs} outputs and {widths.planned} planned tags fits in "
                f"{MAX_PARAMETERS:,} parameters. Split the area, or list fewer controls."
            )

    def suggest(self, trial: optuna.Trial) -> Architecture:
        chosen: dict[str, Any] = {
            "family": trial.suggest_categorical("family", self.search.families),
            "features": trial.suggest_categorical("features", self.features),
        }
        for name, options in self._sizes_of(chosen["family"]).items():
            # The count grows with every size, so each end of the affordable range is found by bisection.
            low = bisect_left(
                options, MIN_NETWORK_PARAMETERS, key=lambda size: self._count(self._bound(chosen | {name: size}, -1))
            )
            stop = bisect_right(
                options, self.budget, key=lambda size: self._count(self._bound(chosen | {name: size}, 0))
            )
            if low >= stop:
                raise ConfigError(f"The family '{chosen['family']}' cannot meet the parameter budget on this table.")
            chosen[name] = trial.suggest_int(name, options[low], options[stop - 1], log=self.anchored)
        return self._architecture(
            chosen,
            cells=[trial.suggest_categorical(f"cell_{layer}", CELLS) for layer in (1, 2)],
            history=trial.suggest_int("history", *self.history, log=self.anchored),
            dropout=trial.suggest_float("dropout", 0, 0.3),
            recurrent_dropout=trial.suggest_float("recurrent_dropout", 0, 0.45),
        )

    def _sizes_of(self, name: str) -> dict[str, range]:
        convolutional = family(name).convolutional
        return {size: options for size, options in self.sizes.items() if convolutional or size.startswith("units")}

    def _bound(self, chosen: dict[str, Any], end: int) -> Architecture:
        """With the sizes not yet chosen at their smallest (0) or largest (-1)."""
        rest = {name: options[end] for name, options in self._sizes_of(chosen["family"]).items()}
        return self._architecture(rest | chosen, history=1)

    def _architecture(self, chosen: dict[str, Any], **others: Any) -> Architecture:
        keys = {name: value for name, value in chosen.items() if not name.startswith("units")}
        return Architecture(units=(chosen["units_1"], chosen["units_2"]), anchored=self.anchored, **keys, **others)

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
