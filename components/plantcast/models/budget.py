"""The parameter budget of a registered forecaster. Only the frozen encoder stands outside it."""

FEWEST_IN_NETWORK = 3_000
MOST_IN_ALL = 20_000
MOST_IN_BASE = 12_000


def budget_breach(network: int, base: int) -> str | None:
    """Why these parameter counts are outside the budget, if they are."""
    if network < FEWEST_IN_NETWORK:
        return f"its network has {network:,} parameters, fewer than {FEWEST_IN_NETWORK:,}"
    if network + base > MOST_IN_ALL:
        return f"it has {network + base:,} parameters, more than {MOST_IN_ALL:,}"
    return None
