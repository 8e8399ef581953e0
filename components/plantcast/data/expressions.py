"""Formulas over tags, for `derived` and `running`. simpleeval evaluates them, and allows nothing but arithmetic."""

import ast
import re
from collections.abc import Iterable
from functools import reduce

import numpy as np
import pandas as pd
from simpleeval import InvalidExpression, SimpleEval

from ..errors import ConfigError
from ..utils.names import match_names, suggest

_FUNCTIONS = {"abs": np.abs, "exp": np.exp, "log": np.log, "sqrt": np.sqrt, "min": np.minimum, "max": np.maximum}
_OPERATORS: dict[type, np.ufunc] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide, ast.Pow: np.power},
    **{ast.Gt: np.greater, ast.GtE: np.greater_equal, ast.Lt: np.less, ast.LtE: np.less_equal},
    **{ast.Eq: np.equal, ast.NotEq: np.not_equal, ast.USub: np.negative, ast.Not: np.logical_not},
}
# A tag, in backticks or plain, and perhaps the word that it is compared with.
_TAG = re.compile(r"""(?:`([^`]+)`|(?<![\w.])([^\W\d][\w.]*)(?![\w.]|\s*\())(?:\s*([=!]=)\s*["']([^"']+)["'])?""")
_KEYWORDS = ("and", "or", "not")


def tags_in(formula: str, available: Iterable[str], what: str) -> list[str]:
    """As they are spelt among `available`."""
    return list(_translated(formula, list(available), what)[1].values())


def text_tags_in(formula: str) -> list[str]:
    """Those that it compares with a word."""
    return [match[1] or match[2] for match in _TAG.finditer(formula) if match[4]]


def evaluate(formula: str, table: pd.DataFrame, what: str) -> np.ndarray:
    """A value for each row; NaN where a tag is missing or the result is not finite. True is 1."""
    text, tags = _translated(formula, list(table.columns), what)
    columns = {name: table[tag].to_numpy() for name, tag in tags.items()}
    evaluator = SimpleEval(dict(_OPERATORS), dict(_FUNCTIONS), columns)
    evaluator.nodes = {kind: evaluator.nodes[kind] for kind in (ast.Expr, ast.Name, ast.UnaryOp, ast.BinOp, ast.Call)}
    # Its own logic stops at the first truth value, which an array has not.
    evaluator.nodes[ast.Constant] = lambda node: np.float64(node.value)
    evaluator.nodes[ast.BoolOp] = lambda node: reduce(
        np.logical_and if isinstance(node.op, ast.And) else np.logical_or, map(evaluator._eval, node.values)
    )
    evaluator.nodes[ast.Compare] = lambda node: np.logical_and.reduce(
        [
            _OPERATORS[type(operator)](evaluator._eval(left), evaluator._eval(right))
            for operator, left, right in zip(node.ops, [node.left, *node.comparators], node.comparators, strict=False)
        ]
    )
    try:
        with np.errstate(all="ignore"):
            values = np.asarray(evaluator.eval(text, ast.parse(text.strip(), mode="eval").body), float)
    except (InvalidExpression, SyntaxError, KeyError, TypeError, ValueError, OverflowError, RecursionError):
        raise ConfigError(
            f"Cannot read {what}: '{formula}'. Use tags, numbers, + - * / **, comparisons, and, or, not and "
            f"{', '.join(_FUNCTIONS)}. Put a tag with spaces or signs in backticks."
        ) from None
    return np.where(np.isfinite(values) & ~np.isnan(list(columns.values())).any(axis=0), values, np.nan)


def _translated(formula: str, available: list[str], what: str) -> tuple[str, dict[str, str]]:
    """The formula with a plain name for each tag, and the tags by those names."""
    tags: dict[str, str] = {}

    def plain(match: re.Match[str]) -> str:
        if match[2] in _KEYWORDS:
            return match[0]
        wanted = (match[1] or match[2]) + (f"={match[4]}" if match[4] else "")
        if not (found := match_names([wanted], available)):
            hint = f"{suggest(wanted, available)} Put a word in quotes, and a tag with spaces or signs in backticks."
            raise ConfigError(f"There is no tag '{wanted}' for {what}. {hint}")
        tags[name := f"tag{len(tags)}"] = found[wanted]
        return f"({name} {'>' if match[3] == '==' else '<='} 0.5)" if match[4] else name

    text = _TAG.sub(plain, formula)
    if not tags:
        raise ConfigError(f"There is no tag in {what}: '{formula}'.")
    return text, tags
