"""The keys that shape training."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from .section import Count, Positive, Rate, Section, Share, Steps, Tags, as_list

Units = Annotated[int, Field(ge=1, le=1024)]
Features = Literal["named", "raw", "encoder", "predictive", "pca"]
Cell = Literal["sigmoid", "tanh", "relu", "salt"]


class Cleaning(Section):
    """`auto` leaves the choice to the validation period."""

    outlier_z: Positive | Literal["auto", "off"] = "auto"
    outlier_window: Annotated[int, Field(ge=3, le=500)] = 10
    smoothing: Annotated[int, Field(ge=1, le=500)] | Literal["auto"] = "auto"


class SplitShares(Section):
    validation: Share = 0.15
    test: Share = 0.15

    @model_validator(mode="after")
    def _leave_training_records(self) -> Self:
        if self.validation + self.test > 0.8:
            raise ValueError("validation and test must leave at least 0.2 of the records for training")
        return self


class Recipe(Section):
    """How a network is trained. `samples_per_epoch: null` uses every sample in each epoch.

    The learning rate follows one cycle over the epochs. With `patience` it is constant, and training stops early.
    """

    optimizer: Literal["soap", "adamw", "rmsprop"] = "soap"
    learning_rate: Positive | None = None
    loss: Literal["mae", "rmse"] = "mae"
    batch: Count = 48
    epochs: Count = 48
    patience: Count | None = None
    samples_per_epoch: Count | None = 3072
    average_weights: bool = True

    @property
    def rate(self) -> float:
        return self.learning_rate or (0.02 if self.optimizer == "soap" and self.patience is None else 0.005)


class AutoencoderSettings(Section):
    """`hidden` and `code` follow the table's width unless given."""

    hidden: Units | None = None
    code: Units | None = None
    activation: Literal["normal", "sigmoid"] = "normal"
    mean: float = 0.0
    width: Positive = 1.0
    epochs: Count = 30
    patience: Count = 5
    samples_per_epoch: Count | None = 8192


class BaseSettings(Section):
    """The base forecast that an anchored network is blended with. With no parts it holds the present level."""

    linear: bool = True
    adaptation: Rate = 0.75
    analogues: bool = True


class Architecture(Section):
    """One network. `cells` names each layer's cell, or one cell for all layers.

    An anchored network forecasts the change from the present level, and is blended with the base forecast.
    The papers' networks are not anchored, and the keys after `anchored` do not apply to them.
    """

    family: str = "lstm"
    units: Annotated[tuple[Units, ...], Field(min_length=1, max_length=8)]
    cells: Annotated[tuple[Cell, ...], BeforeValidator(as_list)] = ("tanh",)
    history: Steps
    dropout: Rate = 0.0
    recurrent_dropout: Rate = 0.0
    filters: Units = 16
    kernel: Annotated[int, Field(ge=1, le=200)] = 3
    features: Features = "raw"
    anchored: bool = True
    levels: bool = True  # whether it reads levels, and not just changes
    increments: bool = False  # whether its outputs are summed over the steps
    clock: bool = False  # whether it reads the time of day

    @property
    def is_encoded(self) -> bool:
        return self.features not in ("named", "raw")

    @model_validator(mode="after")
    def _match_cells_to_layers(self) -> Self:
        if len(self.cells) not in (1, len(self.units)):
            raise ValueError(f"{len(self.units)} layers need one cell or as many, not {len(self.cells)}")
        return self


class Search(Section):
    trials: Annotated[int, Field(ge=1, le=10_000)] = 12
    sampler: Literal["tpe", "paper"] = "tpe"
    families: Annotated[Tags, Field(min_length=1)] = ("lstm", "cnn-lstm", "tcn-lstm")
    features: Annotated[tuple[Features, ...], BeforeValidator(as_list), Field(min_length=1)] = get_args(Features)
    history: tuple[Steps, Steps] | None = None

    @model_validator(mode="after")
    def _order_history(self) -> Self:
        if self.history and self.history[0] > self.history[1]:
            raise ValueError("history is [shortest, longest]")
        return self
