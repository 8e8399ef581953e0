"""The keys in which engineers say what they know of the plant: its responses and its control loops."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from .section import Duration, Section, Tags

MANUAL, AUTOMATIC = 0.0, 1.0  # the numbers that a mode tag's words are read as


def _as_range(value: Any) -> Any:
    return value if isinstance(value, list | tuple | None) else (value, value)


class KnownResponse(Section):
    """Of one target to one control. `gain` is the lasting change of the target for one unit of the control."""

    sign: Literal["positive", "negative", "none"] | None = None
    gain: Annotated[tuple[float, float] | None, BeforeValidator(_as_range)] = None
    dead_time: Duration | None = None
    time_constant: Duration | None = None

    @model_validator(mode="before")
    @classmethod
    def _take_a_sign_alone(cls, given: Any) -> Any:
        if given is None:
            raise ValueError("write `none` for no effect, or a sign, or keys such as `gain`")
        return {"sign": given.lower()} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.sign == "none" and (self.gain or self.dead_time or self.time_constant):
            raise ValueError("a response of `none` has no gain, dead time or time constant")
        if self.gain and self.gain[0] > self.gain[1]:
            raise ValueError(f"gain is [lowest, highest], not [{self.gain[0]:g}, {self.gain[1]:g}]")
        if self.gain_range[0] > self.gain_range[1]:
            raise ValueError(f"the gain lies outside its sign, which is {self.sign}")
        if self.time_constant and not self.gain:
            raise ValueError("a `time_constant` needs a `gain` beside it")
        return self

    @property
    def gain_range(self) -> tuple[float, float]:
        low, high = self.gain or (-float("inf"), float("inf"))
        at_least_zero, at_most_zero = self.sign in ("positive", "none"), self.sign in ("negative", "none")
        return max(low, 0) if at_least_zero else low, min(high, 0) if at_most_zero else high


class Loop(Section):
    """A controller's tags. `manual` and `automatic` are what its `mode` reads in each state, as words or numbers."""

    set_point: str | None = None
    output: str | None = None
    mode: str | None = None
    manual: Tags = ("MAN", "MANUAL", "IMAN")
    automatic: Tags = ("AUTO", "AUT", "AUTOMATIC", "CAS", "CASCADE", "RCAS")

    @property
    def tags(self) -> tuple[str, ...]:
        return tuple(tag for tag in (self.set_point, self.output, self.mode) if tag)

    @property
    def words(self) -> dict[str, float]:
        states = dict.fromkeys(self.automatic, AUTOMATIC) | dict.fromkeys(self.manual, MANUAL)
        return {word.lower(): number for word, number in states.items() if self.mode and not _is_number(word)}

    @property
    def manual_values(self) -> list[float]:
        return [float(each) if _is_number(each) else MANUAL for each in self.manual]


def _is_number(text: str) -> bool:
    return text.removeprefix("-").replace(".", "", 1).isdecimal()
