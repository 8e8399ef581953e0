"""What a user may change about a study."""

from typing import Annotated

from pydantic import Field

from ..config.section import Count, Section
from ..errors import ConfigError
from .names import DEFAULT_SAMPLES, DEFAULT_SEEDS, MAX_SIZE, StudyName

Size = Annotated[int, Field(ge=1, le=MAX_SIZE)]

_ONLY_FOR = {
    "sizes": ("size", ("width", "kernel")),
    "filters": ("filters", ("architectures", "kernel")),
}


class Options(Section):
    """`epochs` and `samples` are caps. `sizes` and `filters` are the paper's unless given."""

    seeds: Count = DEFAULT_SEEDS
    epochs: Count | None = None
    samples: Count = DEFAULT_SAMPLES
    sizes: tuple[Size, ...] = ()
    filters: Size | None = None

    def check(self, study: StudyName) -> None:
        for key, (option, studies) in _ONLY_FOR.items():
            if getattr(self, key) and study not in studies:
                raise ConfigError(f"`{option}=` is for the studies {' and '.join(studies)}. Leave it out of {study}.")

    def schedule(self, epochs: int, samples: int) -> dict[str, int]:
        """A recipe's keys for `epochs` passes over `samples`, under the caps."""
        return {"epochs": min(epochs, self.epochs or epochs), "samples_per_epoch": min(samples, self.samples)}
