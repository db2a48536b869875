"""Reading a linear combination of terms, such as "C(rank)[T.2] - C(rank)[T.3] = 0"."""

import ast
import re
from collections.abc import Mapping, Sequence

import numpy as np

from ..tables.frame import listing


def read_combination(
    expression: str | Mapping[str, float], names: Sequence[str]
) -> tuple[np.ndarray, float]:
    """The weight of each name, and the value that their sum is compared with."""
    position = {name: index for index, name in enumerate(names)}

    def unknown(name: object) -> ValueError:
        return ValueError(f"Cannot find {name!r} among the terms, which are {listing(names, 20)}.")

    # A linear form is a vector: the weights, then a constant.
    def unit(index: int) -> np.ndarray:
        return np.eye(1, len(names) + 1, index)[0]

    def linear(node: ast.AST) -> np.ndarray:
        match node:
            case ast.Name(id=alias) if alias in aliases:
                return unit(aliases[alias])
            case ast.Constant(value=int(number) | float(number)):
                return number * unit(len(names))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return linear(operand) * (-1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(op=ast.Add() | ast.Sub() as sign, left=left, right=right):
                return linear(left) + linear(right) * (-1 if isinstance(sign, ast.Sub) else 1)
            case ast.BinOp(op=ast.Mult() | ast.Div() as operator, left=left, right=right):
                a, b = linear(left), linear(right)
                if not b[:-1].any() and (b[-1] or isinstance(operator, ast.Mult)):
                    return a * b[-1] if isinstance(operator, ast.Mult) else a / b[-1]
                if not a[:-1].any() and isinstance(operator, ast.Mult):
                    return a[-1] * b
                raise ValueError(f"The contrast {expression!r} is not linear in the terms.")
        raise unknown(re.sub(r"_term(\d+)_", lambda m: names[int(m[1])], ast.unparse(node)))

    def alias_of(match: re.Match[str]) -> str:
        index = position[match[1] or match[2]]
        aliases[f"_term{index}_"] = index
        return f" _term{index}_ "

    aliases: dict[str, int] = {}
    if isinstance(expression, Mapping):
        if absent := [name for name in expression if name not in position]:
            raise unknown(absent[0])
        form = np.array([*(expression.get(name, 0.0) for name in names), 0.0])
    else:
        present = sorted((name for name in names if name and name in expression), key=len)
        choice = "|".join(map(re.escape, reversed(present))) or "(?!)"
        code = re.sub(rf"`({choice})`|(?<![\w.])({choice})(?![\w.])", alias_of, expression)
        try:
            sides = [
                ast.parse(side.strip(), mode="eval").body
                for side in re.split("==?", code, maxsplit=1)
            ]
        except SyntaxError:
            raise unknown(expression) from None
        form = linear(sides[0]) - sum(map(linear, sides[1:]))
    if not form[:-1].any():
        raise ValueError(f"The contrast {expression!r} gives no term a weight.")
    return form[:-1], -float(form[-1])
