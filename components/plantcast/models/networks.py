"""Making a network of the right kind, from an architecture or from its stored state."""

from dataclasses import replace

from ..config import Architecture
from ..data.schema import TableSchema
from ..utils.state import State
from .anchored_network import AnchoredNetwork
from .encoder import Encoder
from .network import Network, Widths
from .residual_corrector import ResidualCorrector


def build_network(architecture: Architecture, widths: Widths, encoder: Encoder | None = None) -> Network:
    """An untrained network. It keeps `encoder` only if it reads its features."""
    kind = AnchoredNetwork if architecture.anchored else Network
    return kind(architecture, widths, encoder if architecture.is_encoded else None)


def network_from_state(state: State, schema: TableSchema) -> Network:
    encoder = state["encoder"] and Encoder.from_state(state["encoder"], schema)
    parts = Architecture(**state["architecture"]), Widths.of(schema, encoder.shape.sizes[-1] if encoder else 0), encoder
    network, keys = build_network(*parts), ("change_scale", "output_scale", "blend_weights")
    if "correction_weight" in state:
        network, keys = ResidualCorrector(*parts), ("change_scale", "error_scale", "correction_weight")
    network = replace(network, weights=state["weights"], **{key: state[key] for key in keys if parts[0].anchored})
    if {name: array.shape for name, array in network.weights.items()} != network.shapes():
        raise ValueError("the network's weights do not match its architecture")
    return network
