"""The forecaster's variants beside the one that the search trains: an ensemble for each other set of given tags."""

from dataclasses import replace

from ..config import BaseSettings
from ..data.schema import TableSchema
from ..forecaster.point_model import PointModel
from ..forecaster.responses import Responses, response_parameters
from ..models.budget import MAX_ENSEMBLE_PARAMETERS, MAX_PARAMETERS
from ..models.ensemble import fit_ensemble
from .dataset import Dataset


def ensemble_budget(schema: TableSchema, network_parameters: int) -> int:
    """For the ensembles of all variants. A network that is over the whole budget alone takes nothing from them."""
    room = MAX_PARAMETERS - network_parameters * (network_parameters < MAX_PARAMETERS)
    return max(min(room, MAX_ENSEMBLE_PARAMETERS) - response_parameters(schema), 0)


def fit_other_variants(
    dataset: Dataset, settings: BaseSettings, budget: int, responses: Responses | None
) -> list[PointModel]:
    """Each takes at most an equal share of `budget`, and the searched variant gets the rest."""
    schema, origins = dataset.schema, dataset.origins(dataset.split.train)
    wanted = dict.fromkeys([dataset.given, dataset.exogenous, (), schema.known, schema.controls, schema.planned])
    models = []
    for given in list(wanted)[1:]:
        data = (model := PointModel(dataset.preprocessor, None, None, given, responses)).direct_inputs(dataset.data)[0]
        fitted = fit_ensemble(data, origins, settings, budget // len(wanted), for_network=False)
        models.append(replace(model, ensemble=fitted.ensemble))
    return models
