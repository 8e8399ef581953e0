"""The OpenAPI description as a page. FastAPI's own page would fetch its scripts from the internet."""

import json
from collections.abc import Iterable
from html import escape
from typing import Any

_STYLE = (
    "body{font:16px/1.5 system-ui;max-width:56rem;margin:2rem auto;padding:0 1rem}"
    "td{padding:.2rem 1rem .2rem 0;vertical-align:top}h2{border-top:1px solid #ccc;padding-top:1rem}"
    "pre{background:#f4f4f4;padding:.7rem;overflow:auto}"
)


def docs_page(spec: dict[str, Any]) -> str:
    title = escape(spec["info"]["title"])
    parts = [f"<h1>{title}</h1><p>{escape(spec['info']['description'])} <a href='openapi.json'>openapi.json</a></p>"]
    for path, methods in spec["paths"].items():
        for method, operation in methods.items():
            parts.append(f"<h2>{method.upper()} {escape(path)}</h2><p>{escape(operation['description'])}</p>")
            parts.append(
                _table([each["name"], each["in"], each["description"]] for each in operation.get("parameters", []))
            )
            for media, content in operation.get("requestBody", {}).get("content", {}).items():
                example = content["example"]
                text = example if isinstance(example, str) else json.dumps(example)
                parts.append(f"<h3>Body as {escape(media)}</h3>{_fields(content['schema'])}<pre>{escape(text)}</pre>")
            answers = ([code, answer["description"]] for code, answer in sorted(operation["responses"].items()))
            parts.append(f"<h3>Answers</h3>{_table(answers)}")
    parts.append("<h2>Schemas</h2>")
    parts += [f"<h3>{escape(name)}</h3>{_fields(schema)}" for name, schema in spec["components"]["schemas"].items()]
    return f"<!doctype html><meta charset=utf-8><title>{title}</title><style>{_STYLE}</style>{''.join(parts)}"


def _fields(schema: dict[str, Any]) -> str:
    return _table(
        [name, _type(each), each.get("description", "")] for name, each in schema.get("properties", {}).items()
    )


def _type(schema: dict[str, Any]) -> str:
    if "anyOf" in schema:
        return " or ".join(map(_type, schema["anyOf"]))
    if schema.get("items"):
        return f"array of {_type(schema['items'])}"
    return schema.get("type") or schema.get("$ref", "any").rpartition("/")[2]


def _table(rows: Iterable[list[str]]) -> str:
    cells = ("".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows)
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in cells)}</table>"
