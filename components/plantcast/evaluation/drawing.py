"""What all plots share."""

import threading
from collections.abc import Sequence

from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..data.layout import Layout

DRAWING = threading.Lock()  # Matplotlib keeps global state, and areas or requests may run in threads
MOST_PANELS = 12


def plain(text: str) -> str:
    """Matplotlib would read a name between dollar signs as mathematics."""
    return text.replace("$", r"\$")


def panels(
    titles: Sequence[str], heading: str, columns: int = 1, size: tuple[float, float] = (10, 2.4)
) -> tuple[Figure, list[Axes]]:
    """A figure with one titled panel for each of the first titles."""
    titles = titles[:MOST_PANELS]
    columns = min(columns, len(titles))
    rows = -(-len(titles) // columns)
    figure = Figure(figsize=(max(size[0] * columns, 7), size[1] * rows + 0.6), layout="constrained")
    figure.suptitle(plain(heading))
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(len(titles))]
    for panel, title in zip(axes, titles, strict=True):
        panel.set_title(plain(title), loc="left", fontsize=10)
        panel.grid(alpha=0.3)
    return figure, axes


def with_unit(tag: str, layout: Layout) -> str:
    return f"{tag} ({unit})" if (unit := layout.rules(tag).unit) else tag


def label_times(panel: Axes, layout: Layout) -> None:
    locator = dates.AutoDateLocator(layout.grid.point.tz, maxticks=9)
    panel.xaxis.set_major_locator(locator)
    panel.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, layout.grid.point.tz))
