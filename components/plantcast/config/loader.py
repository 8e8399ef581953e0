"""Reading a plant file: YAML, then presets and defaults, then the checks of `config`."""

from collections.abc import Hashable
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any, ClassVar

import yaml
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from ..errors import ConfigError
from ..utils.files import user_path
from ..utils.names import suggest
from . import Plant
from .presets import PRESETS
from .section import as_list, validated

MAX_BYTES, MAX_VALUES = 2_000_000, 1_000_000
_BLOCK_DEPTH = 3  # area, tags, one tag's rules


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for pydantic to convert: YAML would read the tags NO and 010 as False and 8."""

    yaml_implicit_resolvers: ClassVar = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"'{key.value}' is given twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


def read_yaml(path: Path, loader: type[yaml.SafeLoader] = yaml.SafeLoader) -> dict[str, Any]:
    """The keys of a YAML file."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise ConfigError(f"{path} is larger than the limit of {MAX_BYTES:,} bytes. Is it a data file?")
        with path.open("rb") as stream:
            parser = loader(stream)
            if (root := parser.get_single_node()) and _size_in_full(root) > MAX_VALUES:
                raise ConfigError(f"With its aliases and defaults written out, {path} has over {MAX_VALUES:,} values.")
            content = root and parser.construct_document(root)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None
    except (
        yaml.YAMLError,
        ValueError,
        LookupError,
        AttributeError,
        TypeError,
    ) as error:  # the rest from tags such as !!int
        raise ConfigError(f"{path} is not valid YAML in UTF-8: {error}") from None
    except RecursionError:
        raise ConfigError(f"{path} is nested too deeply.") from None
    if not isinstance(content, dict):
        raise ConfigError(f"{path} must hold YAML keys and values.")
    return content


def _size_in_full(root: yaml.Node) -> int:
    """The nodes that there would be with no aliases, and with `defaults` repeated in each area."""

    @cache
    def size(node: yaml.Node) -> int:
        if isinstance(node, yaml.ScalarNode):
            return 1
        return 1 + sum(map(size, chain.from_iterable(node.value) if isinstance(node, yaml.MappingNode) else node.value))

    top = (
        {str(key.value): node for key, node in root.value if isinstance(key, yaml.ScalarNode)}
        if isinstance(root, yaml.MappingNode)
        else {}
    )
    return size(root) + (size(top["defaults"]) * len(top["areas"].value) if {"defaults", "areas"} <= top.keys() else 0)


def load_plant(path: Path, trials: int | None = None) -> Plant:
    """The checked plant, with its paths made absolute. `trials` overrides every area's."""
    content = read_yaml(path, _TextLoader)
    defaults = content.pop("defaults", None) or {}
    if not isinstance(defaults, dict):
        raise ConfigError(f"{path}: `defaults` must hold the keys of an area.")
    if isinstance(areas := content.get("areas"), dict):
        content["areas"] = {
            name: resolve_area(_merge(defaults, area or {}), trials, path) for name, area in areas.items()
        }
    return validated(Plant, content, f"{path} is not a valid plant file.")


def plant_schema() -> dict[str, Any]:
    """The JSON Schema of the file as it is written, before `defaults` are merged into the areas."""
    schema = Plant.model_json_schema(schema_generator=_AsWritten)
    del schema["$defs"]["Area"]["required"]  # `defaults` may give any of them
    schema["properties"]["defaults"] = {"$ref": "#/$defs/Area", "description": "Applies to every area."}
    return {"$schema": _AsWritten.schema_dialect} | schema


class _AsWritten(GenerateJsonSchema):
    """Editors must flag unknown keys, and pass what the loader converts: a tag named 101, one tag for a list."""

    def model_schema(self, schema: core_schema.ModelSchema) -> dict[str, Any]:
        return super().model_schema(schema) | {"additionalProperties": False}

    def str_schema(self, schema: core_schema.StringSchema) -> dict[str, Any]:
        return super().str_schema(schema) | {"type": ["string", "number"]}

    def function_before_schema(self, schema: core_schema.BeforeValidatorFunctionSchema) -> dict[str, Any]:
        strict = super().function_before_schema(schema)
        if schema["function"]["function"] is as_list:
            return {"anyOf": [strict, strict.get("items", {}), {"type": "null"}]}
        return strict


def resolve_area(area: Any, trials: int | None, plant_file: Path | None = None) -> Any:
    """An area's keys with its preset filled in, and with paths from the plant file's or the working folder."""
    if not isinstance(area, dict):
        return area
    area = area if trials is None else _merge(area, {"search": {"trials": trials}})
    if isinstance(preset := area.get("preset"), str):
        if preset not in PRESETS:
            raise ConfigError(f"There is no preset '{preset}'. {suggest(preset, PRESETS)}")
        area = _merge(PRESETS[preset], area)
    return area | {key: _located(area[key], plant_file) for key in ("source", "expectations") if key in area}


def _located(source: Any, plant_file: Path | None, listed: bool = False) -> Any:
    if isinstance(source, list) and not listed:
        return [_located(each, plant_file, listed=True) for each in source]
    if isinstance(source, dict) and isinstance(source.get("path"), str | Path):
        return source | {"path": _located(source["path"], plant_file)}
    if not isinstance(source, str | Path):
        return source
    if "://" in str(source):
        raise ConfigError(
            f"{plant_file or 'A source'} must not hold a URL. Keep it in a variable, and name that in `url_env`."
        )
    return (plant_file.absolute().parent if plant_file else Path.cwd()) / user_path(source)


def _merge(base: Any, over: Any, depth: int = _BLOCK_DEPTH) -> Any:
    if depth == 0 or not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: _merge(base.get(key), value, depth - 1) for key, value in over.items()}
