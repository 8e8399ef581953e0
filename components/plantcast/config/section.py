"""What every block of the plant file shares."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated, Any, TypeVar

import pandas as pd
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from ..errors import ConfigError
from ..utils.names import suggest

MAX_STEPS = 2_000

Checked = TypeVar("Checked", bound=BaseModel)


def as_list(value: Any) -> Any:
    if isinstance(value, dict):
        raise ValueError("give a list, such as ['level=100'] for goals or limits")
    return [] if value is None else [value] if isinstance(value, str | int | float) else value


def text_that(is_valid: Callable[[str], object], otherwise: str) -> AfterValidator:
    def check(text: str) -> str:
        with suppress(LookupError, ValueError, OSError):
            if is_valid(text):
                return text
        raise ValueError(f"'{text}' is not {otherwise}")

    return AfterValidator(check)


def _is_delay(text: str) -> bool:
    return not text.replace(".", "").isdigit() and pd.Timedelta(text) >= pd.Timedelta(0)  # a bare number would be ns


Duration = Annotated[str, text_that(_is_delay, "a delay; write it as 45min, 8h or 2D")]
Tags = Annotated[tuple[str, ...], BeforeValidator(as_list)]
Count = Annotated[int, Field(ge=1)]
Offset = Annotated[str, text_that(lambda text: _is_delay(text.lstrip("+-")), "an offset; write it as -40min or 24h")]
Horizon = Annotated[int, Field(ge=0, le=MAX_STEPS)]
Steps = Annotated[int, Field(ge=1, le=MAX_STEPS)]
Rate = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(gt=0, lt=1)]
Positive = Annotated[float, Field(gt=0)]


class Section(BaseModel):
    """A block of the plant file. An unknown key is an error that offers the nearest one."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, given: Any) -> Any:
        if isinstance(given, dict):
            for key in given:
                if key not in cls.model_fields:
                    raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return given


def validated(form: type[Checked], keys: Any, heading: str = "An option is wrong.") -> Checked:
    try:
        return form.model_validate(keys)
    except ValidationError as error:
        raise ConfigError(f"{heading}\n{_describe_problems(error)}") from None


def _describe_problems(error: ValidationError) -> str:
    """Each problem once, behind the path of its key."""
    lines: dict[str, str] = {}
    for problem in error.errors():
        # A union reports each of its members under a made-up key.
        keys = [str(key) for key in problem["loc"] if "[" not in str(key) and "constrained-" not in str(key)]
        text = problem["msg"].removeprefix("Value error, ")
        if problem["type"] != "value_error" and isinstance(problem["input"], str):
            text += f", not '{problem['input']}'"
        where = ".".join(keys) or "top level"
        # A list whose items all failed is also reported as too short.
        if not any(known.startswith(f"{where}.") for known in lines) or problem["type"] != "too_short":
            lines[where] = f"{lines[where]}; or: {text}" if where in lines else text
    return "\n".join(f"  {where}: {text}" for where, text in list(lines.items())[:20])
