"""A finished trial as bytes, so that a stopped search need not train it again."""

import json
from dataclasses import asdict

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save

from ..models.network import build_network
from .learner import Curve
from .networks import Trained, Workshop
from .search import Candidate

_SUMMARY = "trial summary"


def save_trial(trained: Trained) -> bytes:
    network = trained.model.network
    summary = {
        "architecture": network.architecture.model_dump_json(),
        "curve": asdict(trained.curve),
        "seconds": trained.seconds,
    }
    tensors = {name: tensor.contiguous() for name, tensor in network.state_dict().items()}
    return save(tensors | {_SUMMARY: torch.frombuffer(bytearray(json.dumps(summary), "utf-8"), dtype=torch.uint8)})


def load_trial(saved: bytes | None, candidate: Candidate, workshop: Workshop) -> Trained | None:
    """None if nothing was saved, if the file was cut short, or if it holds another candidate."""
    if saved is None:
        return None
    try:
        tensors = load(saved)
    except SafetensorError:
        return None
    summary, architecture = json.loads(tensors.pop(_SUMMARY).numpy().tobytes()), candidate.architecture
    if summary["architecture"] != architecture.model_dump_json():
        return None
    network = build_network(architecture, workshop.widths)
    network.load_state_dict(tensors)
    model = workshop.model_with(network.eval())
    return Trained(model, candidate.recipe, candidate.seed, Curve(**summary["curve"]), summary["seconds"])
