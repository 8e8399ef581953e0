"""The forecaster's variants beside the one that the search trains: an ensemble for each other set of given tags."""

from dataclasses import replace
from typing import NamedTuple

from ..config import BaseSettings
from ..data.schema import TableSchema
from ..forecaster.point_model import PointModel
from ..forecaster.responses import Responses, response_parameters
from ..models.budget import MAX_ENSEMBLE_PARAMETERS, MAX_PARAMETERS
from .dataset import Dataset
from .selection import Choice, fit_base

Choices = dict[tuple[str, ...], list[Choice]]  # by the tags that a variant is given


def ensemble_budget(schema: TableSchema, network_parameters: int) -> int:
    """For the ensembles of all variants. A network that is over the whole budget alone takes nothing from them."""
    room = MAX_PARAMETERS - network_parameters * (network_parameters < MAX_PARAMETERS)
    return max(min(room, MAX_ENSEMBLE_PARAMETERS) - response_parameters(schema), 0)


class FittedVariant(NamedTuple):
    model: PointModel
    choices: list[Choice]


def fit_other_variants(
    dataset: Dataset, settings: BaseSettings, budget: int, responses: Responses | None, choices: Choices
) -> list[FittedVariant]:
    """Each takes at most an equal share of `budget`, and the searched variant gets the rest."""
    schema, variants = dataset.schema, []
    wanted = dict.fromkeys([dataset.given, dataset.exogenous, (), schema.known, schema.controls, schema.planned])
    for given in list(wanted)[1:]:
        data = (model := PointModel(dataset.preprocessor, None, None, given, responses)).direct_inputs(dataset.data)[0]
        base = fit_base(dataset, data, settings, budget // len(wanted), choices.get(given))
        variants.append(FittedVariant(replace(model, ensemble=base.ensemble), base.choices))
    return variants
