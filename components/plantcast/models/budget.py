"""The parameter budget of a registered forecaster. Only the frozen encoder stands outside it."""

MIN_NETWORK_PARAMETERS = 3_000
MAX_PARAMETERS = 20_000
MAX_ENSEMBLE_PARAMETERS = 12_000  # for the ensembles of all variants, with the responses
MAX_RESPONSE_PARAMETERS = 4_000


def budget_violation(network: int, ensemble: int) -> str | None:
    """Why these parameter counts are outside the budget, if they are."""
    if network < MIN_NETWORK_PARAMETERS:
        return f"its network has {network:,} parameters, fewer than {MIN_NETWORK_PARAMETERS:,}"
    if network + ensemble > MAX_PARAMETERS:
        return f"it has {network + ensemble:,} parameters, more than {MAX_PARAMETERS:,}"
    return None
