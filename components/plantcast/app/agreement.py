"""A model under its plant file as that is now: which edits apply at once, and which need a new training."""

import hashlib
import json
from typing import NamedTuple

from ..config import Area, TagRules
from ..data.schema import TableSchema, table_keys
from ..utils.names import listing, match_names

SETTINGS_TAG = "training_settings"
_AT_ONCE = ("time", "time_format", "day_first", "decimal", "encoding", "running", "exclude", "settle", "quantiles")
_RULES_AT_ONCE = ("unit", "limits", "spec", "rate", "missing")
_MEANING, _RULES_OF_MEANING = (
    ("step", "timezone", "derived"),
    ("delay", "interpolated", "transform", "aggregation", "offset", "composite"),
)
_TRAINING = ("interval", "seed", "split", "cleaning", "autoencoder", "base", "search", "recipe", "network")


class Edits(NamedTuple):
    """The keys that differ from those that the model was trained with."""

    of_meaning: list[str]  # the records no longer mean what the model learnt, so it must not forecast
    of_roles: list[str]  # it must not plan
    others: list[str]

    @property
    def keys(self) -> list[str]:
        return self.of_meaning + self.of_roles + self.others

    def sentence(self) -> str:
        keys = listing(f"`{key}`" for key in self.keys)
        return f"The plant file's {keys} changed since this model was trained. Train again."


def settings_digests(area: Area) -> str:
    """For a version's tag. The number of trials is left out, as a command may override it."""
    settings = area.model_dump(mode="json", include=set(_TRAINING), exclude={"search": {"trials"}})
    return json.dumps(
        {key: hashlib.sha256(json.dumps(each).encode()).hexdigest()[:8] for key, each in settings.items()}
    )


def find_edits(schema: TableSchema, area: Area, digests: str | None) -> Edits:
    """`digests` is the version's tag, if it has one."""
    of_meaning = [key for key in _MEANING if getattr(area, key) != getattr(schema, key)]
    others = [key for key in ("horizon", "responses", "loops") if getattr(area, key) != getattr(schema, key)]
    rules = _rules_by_column(schema, area)
    for tag in schema.columns:
        changed = [key for key, value in rules.get(tag, TagRules()) if value != getattr(schema.rules(tag), key)]
        of_meaning += [f"tags.{tag}.{key}" for key in changed if key in _RULES_OF_MEANING]
        others += [f"tags.{tag}.{key}" for key in changed if key not in _RULES_OF_MEANING + _RULES_AT_ONCE]

    def names(tags: tuple[str, ...]) -> set[str]:
        return {schema.indicators.get(tag, tag).casefold() for tag in tags}

    text, known = names(tuple(schema.words)), names(schema.known)  # a text control is planned as a known tag
    of_roles = ["controls"] * (names(area.controls) - text != names(schema.controls))
    of_roles += ["known"] * (names(area.known) | (names(area.controls) & text) != known)
    others += [key for key in ("targets", "helpers") if names(getattr(area, key)) != names(getattr(schema, key))]
    described = match_names(area.tags, (*schema.columns, *schema.words, *schema.tags, *area.ignore))
    others += [f"tags.{tag}" for tag in area.tags if tag not in described]  # a new tag, or a misspelt one
    others += ["ignore"] * bool(names(area.ignore) & names(schema.columns))
    if digests:
        present = json.loads(settings_digests(area))
        others += [key for key, digest in json.loads(digests).items() if present.get(key, digest) != digest]
    return Edits(of_meaning, of_roles, others)


def with_edits(schema: TableSchema, area: Area) -> TableSchema:
    """With the edits that need no training."""
    rules, tags, codes = _rules_by_column(schema, area), {}, dict(schema.codes)
    for tag in schema.columns:
        present = rules.get(tag, TagRules())
        if tag in rules or tag in schema.tags:
            tags[tag] = schema.rules(tag).model_copy(update=present.model_dump(include=set(_RULES_AT_ONCE)))
        if (declared := area.missing if present.missing is None else present.missing) is not None:
            codes[tag] = declared
    edits = {key: getattr(area, key) for key in _AT_ONCE} | {"tags": tags, "table_keys": table_keys(area)}
    return schema.updated(**edits, codes={tag: each for tag, each in codes.items() if each})


def with_timing_of(schema: TableSchema, other: TableSchema) -> TableSchema:
    """Each tag is known no sooner than under `other`, and only its samples are if that says so."""
    delays = dict(zip(other.columns, other.delays.tolist(), strict=True))
    waits = {
        tag: delays[tag] for tag, own in zip(schema.columns, schema.delays, strict=True) if delays.get(tag, 0) > own
    }
    drawn = {tag: each for tag, each in other.interpolated.items() if tag in schema.columns}
    return schema.updated(waits=schema.waits | waits, interpolated=schema.interpolated | drawn)


def _rules_by_column(schema: TableSchema, area: Area) -> dict[str, TagRules]:
    names = match_names({*schema.columns, *schema.words}, area.tags)
    sources = {tag: schema.indicators.get(tag, tag) for tag in schema.columns}
    return {tag: area.tags[names[source]] for tag, source in sources.items() if source in names}
