"""What all plots share."""

import threading
from collections.abc import Sequence

from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..data.schema import TableSchema

MATPLOTLIB_LOCK = threading.Lock()  # Matplotlib keeps global state, and areas or requests may run in threads
MAX_PANELS = 12


def escape_math(text: str) -> str:
    """Matplotlib would read a name between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def panels(
    titles: Sequence[str], heading: str, columns: int = 1, size: tuple[float, float] = (10, 2.4)
) -> tuple[Figure, list[Axes]]:
    """A figure with one titled panel for each of the first titles."""
    titles = titles[:MAX_PANELS]
    columns = min(columns, len(titles))
    rows = -(-len(titles) // columns)
    figure = Figure(figsize=(max(size[0] * columns, 7), size[1] * rows + 0.6), layout="constrained")
    figure.suptitle(escape_math(heading))
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(len(titles))]
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(escape_math(title), loc="left", fontsize=10)
        panel.grid(alpha=0.3)
    return figure, axes


def with_unit(tag: str, schema: TableSchema) -> str:
    return f"{tag} ({unit})" if (unit := schema.rules(tag).unit) else tag


def label_times(panel: Axes, schema: TableSchema) -> None:
    locator = dates.AutoDateLocator(schema.grid.point.tz, maxticks=9)
    panel.xaxis.set_major_locator(locator)
    panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, schema.grid.point.tz))
