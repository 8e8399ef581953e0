"""A first plant file, written from the data."""

import os
import re
import textwrap
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import yaml

from ..config import Reading
from ..config.records import AreaReading
from ..errors import ConfigError
from ..utils.names import match_names, suggest
from .grid import Grid, infer_step
from .lab_results import is_held, usual_steps, without_repeats
from .leaks import copies_of
from .missing_codes import describe_codes, find_codes, mask_codes
from .reading import Records
from .sources import join_sources

_HORIZONS = (4, 6, 8, 12, 18, 24, 36, 48, 60, 72, 96)
_LAB_STEPS = 4
_RECENT_RECORDS = 20_000


def draft_plant(
    sources: Mapping[Path, Records], options: Reading, roles: Mapping[str, Sequence[str]], path: Path, schema: str
) -> tuple[str, list[str]]:
    """The text of a plant file at `path`, and the findings in it. `roles` has `targets` and `controls`."""
    records = join_sources(list(sources.values()), [source.name for source in sources])
    codes = find_codes(records.values)
    values = mask_codes(records.values, codes)
    roles = {role: [_spelt_as_in(values, tag) for tag in tags] for role, tags in roles.items()}
    named = [tag for tags in roles.values() for tag in tags]
    useless = _useless_tags(values, named)
    findings = [*records.notes, *describe_codes(records.values, codes)]
    for target in roles["targets"]:
        useless |= {
            tag: f"is a copy of '{target}'"
            for tag in copies_of(values[target][-4000:], values[-4000:])
            if tag not in named
        }
    findings += [f"'{tag}' {reason}." for tag, reason in useless.items()]

    name = re.sub(r"[\W_]+", "-", next(iter(sources)).name.partition(".")[0]).strip("-")[:50] or "plant"
    name += f"-{zlib.crc32(os.fsencode(path.resolve())) % 16**6:06x}"  # exports are often all called the same
    step = infer_step(max((part.values for part in sources.values()), key=len))
    grid, followed = (
        Grid.through(step, values.index),
        roles["targets"] or [tag for tag in values if tag not in useless][:20],
    )
    gaps = {
        tag: usual_steps(
            without_repeats(values[tag]) if tag in roles["targets"] and is_held(values[tag]) else values[tag], grid
        )
        for tag in followed
    }
    horizon = _proposed_horizon(
        values[followed][-_RECENT_RECORDS:], grid, max((gaps[tag] for tag in roles["targets"]), default=1)
    )
    for tag in (sparse := [tag for tag in followed if gaps[tag] >= _LAB_STEPS]):
        findings.append(
            f"'{tag}' is measured only every {gaps[tag]:.0f} steps. For a soft sensor of it, set `horizon: 0`, "
            "and its `delay` under `tags`."
        )
    settings = options.model_dump(exclude_defaults=True)
    settings |= {"time": records.time}
    shared = {key: settings.pop(key) for key in AreaReading.model_fields if key in settings}
    blocks = [
        {"path": os.path.relpath(source.absolute().parent.resolve() / source.name, path.resolve().parent)}
        | ({"time": part.time} if part.time != records.time else {})
        | ({"tag": part.keys} if len(part.keys) > 1 else {})  # so that names stay when a later export has fewer series
        | settings
        for source, part in sources.items()
    ]
    entries = [block["path"] if len(block) == 1 else block for block in blocks]
    area = [
        _key("source", entries if len(entries) > 1 else entries[0], "relative to this file"),
        *(_key(key, value) for key, value in shared.items()),
        _key("step", step, "the usual time between records; a longer one averages them"),
        _key("horizon", horizon, "steps ahead; about as long as the past says something of the future"),
        *(
            ["# horizon: 0  # in place of that, for a soft sensor: the estimate of the present between lab results"]
            if sparse
            else []
        ),
        _key("targets", roles["targets"], "the tags to forecast and score"),
        _key("controls", roles["controls"], "the tags that you plan, so they are known over the horizon"),
        _key("ignore", [tag for tag in useless if tag not in named], "see the findings below"),
        "# Also optional:",
        "# known: []  # known ahead, but not yours to set",
        *([] if options.timezone else ["# timezone: Europe/Berlin  # where local times cross a clock change"]),
        "# missing: [-9999]  # every number that stands for a failed reading, in place of those found",
        "tags:" if records.units else "# tags:",
        *(f"  {_yaml(tag)}: {_yaml({'unit': unit})}" for tag, unit in records.units.items()),
        "#   NAME: {unit: g/L, limits: [0, 100], delay: 8h}  # delay: until the lab reports a sample",
    ]
    summary = f"{len(values):,} records from {values.index[0]} to {values.index[-1]}. Tags, with their ranges:"
    ranges = [
        f"  {_yaml(tag)}  {column.min():.5g} to {column.max():.5g}" for tag, column in values.items() if column.count()
    ]
    comments = [summary, *ranges, *(["", "Findings:"] if findings else []), *(f"  {line}" for line in findings)]
    lines = [
        f"# yaml-language-server: $schema={schema}",
        "# Name the targets and controls, then run `plantcast check` and `plantcast train` on this file.",
        _key("plant", name, "names the models, so no two plant files may share it"),
        "areas:",
        "  main:",
        textwrap.indent("\n".join(area), "    "),
        "",
        *("# " + "".join(char if char.isprintable() else " " for char in line) for line in comments),
    ]
    return "".join(f"{line.rstrip()}\n" for line in lines), findings


def _proposed_horizon(values: pd.DataFrame, grid: Grid, gap: float) -> int:
    """Until the tags have half forgotten their present, past the next lab result, and within what the records allow."""
    table = values.groupby((values.index - grid.point) // grid.length).mean()
    table = table.reindex(range(table.index[0], min(table.index[-1] + 1, table.index[0] + 10 * len(values)))).ffill()
    affordable = [each for each in _HORIZONS if 40 * each <= len(table)] or _HORIZONS[:1]
    with np.errstate(all="ignore"):
        return next(
            (each for each in affordable if each >= gap and not table.corrwith(table.shift(each)).median() > 0.5),
            affordable[-1],
        )


def _yaml(value: object) -> str:
    """On one line, quoted where YAML would take it for anything but text."""
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, sort_keys=False, width=1e9).strip()[
        1:-1
    ]


def _key(key: str, value: object, comment: str = "") -> str:
    return f"{key}: {_yaml(value)}" + (f"  # {comment}" if comment else "")


def _spelt_as_in(values: pd.DataFrame, tag: str) -> str:
    if found := match_names([tag], values.columns):
        return found[tag]
    raise ConfigError(f"The data has no numeric tag '{tag}'. {suggest(tag, values.columns)}")


def _useless_tags(values: pd.DataFrame, preferred: Sequence[str]) -> dict[str, str]:
    """Each with its reason. Of two copies the preferred one stays, or else the first."""
    useless: dict[str, str] = {}
    originals: dict[int, str] = {}
    for tag in dict.fromkeys([*preferred, *values.columns]):
        column = values[tag].dropna()
        changes = np.diff(column)
        if not len(column):
            useless[tag] = "has no values"
        elif not changes.any():
            useless[tag] = f"is constant at {column.iloc[0]:g}"
        elif len(changes) > 10 and abs(changes[0]) == 1 and (changes == changes[0]).all():
            useless[tag] = "only numbers the rows"
        elif (
            original := originals.setdefault(hash((column.index.asi8.tobytes(), column.to_numpy().tobytes())), tag)
        ) != tag:
            useless[tag] = f"is a copy of '{original}'"
    return useless
