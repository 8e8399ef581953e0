"""Chronos-2 as a rival: zero-shot, with the planned tags and the closest observed ones as covariates."""

from functools import partial

import numpy as np
import torch
from chronos import Chronos2Pipeline
from huggingface_hub import constants

from ..errors import ConfigError, cause_of
from ..utils.files import user_path
from ..utils.threads import parallel_map
from .fold import Fold, Rival

_HUB_NAME = "amazon/chronos-2"
_CONTEXT, _OBSERVED, _AT_ONCE = 1024, 8, 4


def open_chronos(folder: str) -> Rival:
    """From `folder`, or else from the Hugging Face hub."""
    if folder and not (user_path(folder) / "config.json").is_file():
        raise ConfigError(f"{folder} is not a folder that holds Chronos-2: it has no config.json.")
    source = str(user_path(folder).absolute()) if folder else _HUB_NAME
    # The hub's client overflows on a timeout of weeks, which is how a slow mirror is told to wait for ever.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, 86_400)
    try:
        return partial(_forecast, Chronos2Pipeline.from_pretrained(source, device_map="cpu", dtype=torch.float32))
    except Exception as error:
        raise ConfigError(
            f"Cannot load Chronos-2 from {source}: {cause_of(error)}. `chronos-2=FOLDER` loads a copy."
        ) from None


def _forecast(pipeline: Chronos2Pipeline, fold: Fold, level: float) -> list[np.ndarray]:
    schema, earlier = fold.dataset.schema, fold.dataset.table.iloc[-4 * _CONTEXT :]
    targets, is_estimate = list(schema.targets), not schema.horizon
    others = earlier[[*schema.outputs[len(targets) :], *schema.observed]]
    others = others.loc[:, others.std() > 0]
    likeness = np.fmax.reduce([others.corrwith(earlier[tag]).abs().to_numpy() for tag in targets])
    covariates = [*schema.planned, *others.columns[np.argsort(-likeness, kind="stable")[:_OBSERVED]]]

    def task(origin: int) -> dict:
        history, plan = fold.known_at(origin, _CONTEXT)
        # An estimate of the present is a forecast of one step, with every tag's present value as its plan.
        history, plan = (history.iloc[:-1], history.iloc[-1:][covariates]) if is_estimate else (history, plan)
        return {
            "target": history[targets].to_numpy(np.float32).T.copy(),
            "past_covariates": {tag: history[tag].to_numpy(np.float32, copy=True) for tag in covariates},
            "future_covariates": {tag: plan[tag].to_numpy(np.float32, copy=True) for tag in plan},
        }

    def quantiles(origins: np.ndarray) -> list[torch.Tensor]:
        levels = [0.5, round(0.5 - level / 2, 6), round(0.5 + level / 2, 6)]
        return pipeline.predict_quantiles(list(map(task, origins)), schema.steps, levels)[0]

    batches = parallel_map(quantiles, np.split(fold.origins, range(_AT_ONCE, len(fold.origins), _AT_ONCE)))
    return list(np.array([each.numpy() for batch in batches for each in batch], float).transpose(3, 0, 2, 1))
