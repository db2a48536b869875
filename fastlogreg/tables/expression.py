"""One factor of a formula, such as `np.log(income)`: its columns, its value and its safety."""

import ast
import builtins
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ..extras import require
from .frame import ColumnType, Frame, no_such_column, pd, type_of
from .transforms import TRANSFORMS, Transform

_MATHS = (
    *("abs", "sqrt", "square", "power", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p"),
    *("sin", "cos", "tanh", "sign", "floor", "ceil", "round", "clip", "minimum", "maximum"),
    *("where", "isnan", "nan_to_num"),
)
_FUNCTIONS = {"np": np, "I": lambda x: x, **{name: getattr(np, name) for name in _MATHS}}
_CONTRASTS = ("Treatment", "Sum", "Helmert", "Diff", "Poly")
_CONTRAST_KINDS = ("treatment", "sum", "helmert", "diff", "poly", "SAS")

# All that a saved formula may name, beside its columns.
_SAFE_NAMES = {
    *("I", "np.pi", *_MATHS, *_CONTRASTS),
    *(f"np.{name}" for name in _MATHS),
    *(f"contr.{kind}" for kind in _CONTRAST_KINDS),
}
_SAFE_SYNTAX = (
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.Call, ast.keyword, ast.Constant, ast.List),
    *(ast.Tuple, ast.Load, ast.unaryop, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
    *(ast.Add, ast.Sub, ast.Mult, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.BitAnd, ast.BitOr),
)
# An expression that calls one of these deals with missing values itself.
_HANDLES_MISSING = {"fillna", "isna", "isnan", "isnull", "notna", "notnull", "nan_to_num"}

QUOTED = re.compile(r"""`([^`]*)`|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*\"""")


class Expression(ast.NodeTransformer):
    """Python code over the columns `available`. Building one runs none of it.

    In the tree, each column and each learning transform is replaced by an alias. An outer `C(...)`
    is taken off and sets `categorical`. `context` holds the caller's variables, if any.
    """

    def __init__(
        self,
        text: str,
        available: Collection[str],
        context: Mapping[str, Any] | None = None,
        states: Sequence[dict[str, Any]] | None = None,
    ) -> None:
        self.text = text
        self._available = available
        self._aliases: dict[str, str] = {}
        self._calls: dict[str, tuple[ast.Call, Transform]] = {}
        try:
            tree = ast.parse(QUOTED.sub(self._unquote, text).strip(), mode="eval").body
        except SyntaxError as error:
            raise ValueError(f"Cannot read {text} in the formula: {error.msg}.") from None
        self._tree = self.visit(tree)
        del self._available
        self._category: ast.Call | None = None
        if _called(self._tree) == "C" and self._tree.args:
            self._category, self._tree = self._tree, self._tree.args[0]
            self._category.args = self._category.args[1:]
        words = {_word(node) for node in self._nodes()}
        self.handles_missing = not _HANDLES_MISSING.isdisjoint(words)
        self._context = {name: context[name] for name in words if context and name in context}
        for name in _FUNCTIONS.keys() & {"np", *map(_called, self._nodes())}:
            self._context.pop(name, None)
        if states is not None:
            for (_, transform), state in zip(self._calls.values(), states, strict=True):
                transform.state = dict(state)

    @property
    def categorical(self) -> bool:
        return self._category is not None

    @property
    def columns(self) -> list[str]:
        return list(self._aliases.values())

    @property
    def column(self) -> str | None:
        """The column's name, if the value is one column as it stands."""
        return self._aliases.get(self._tree.id) if isinstance(self._tree, ast.Name) else None

    @property
    def is_condition(self) -> bool:
        """Whether the value is true or false by its form, as in `I(x > 0)`."""
        node = self._tree
        while isinstance(node, ast.Call) and _called(node) == "I" and node.args:
            node = node.args[0]
        logical = isinstance(getattr(node, "op", None), ast.BitAnd | ast.BitOr | ast.Invert)
        return logical or isinstance(node, ast.Compare)

    @property
    def transforms(self) -> list[Transform]:
        return [transform for _, transform in self._calls.values()]

    def inner_calls_to_learn(self) -> list[tuple[ast.Call, Transform]]:
        """The transforms that can learn now, and must before the whole has a value."""
        waiting = {call: each for call, each in self._calls.values() if each.state is None}
        return [
            (call, transform)
            for call, transform in waiting.items()
            if call is not self._tree and sum(node in waiting for node in ast.walk(call)) == 1
        ]

    def evaluate(
        self, frame: Frame, types: Mapping[str, ColumnType], part: ast.Call | None = None
    ) -> Any:
        """The value on `frame`, with each column read as its type in `types`."""
        columns = {
            alias: _operand(frame, name, types[name], self.categorical)
            for alias, name in self._aliases.items()
        }
        return self._run(part or self._tree, columns, frame.names)

    def spans_rows(self, frame: Frame, types: Mapping[str, ColumnType]) -> bool:
        """Whether a row's value shows a dependence on the other rows, as in `x - x.mean()`."""
        with suppress(ValueError):
            self.check_safe()
            return False
        half = frame.n_rows // 2
        top = Frame({name: frame.series(name)[:half] for name in self.columns})
        try:
            whole, part = (pd.DataFrame(self.evaluate(each, types)) for each in (frame, top))
            pd.testing.assert_frame_equal(
                whole[:half], part, check_dtype=False, check_categorical=False
            )
        except AssertionError, ValueError:
            return True
        return False

    def category_options(self) -> tuple[Any, Any]:
        """The contrasts and the levels that `C(...)` names; None for each that it leaves out."""
        if self._category is None:
            return None, None
        return self._run(self._category, {"C": _category_options}, [])

    def check_safe(self) -> None:
        """Refuse, by name, anything but columns, arithmetic, comparisons and listed transforms."""
        safe = {*_SAFE_NAMES, *self._aliases, *self._calls}
        nodes: list[ast.AST] = [self._tree]
        if self._category is not None:
            nodes += [*self._category.args, *self._category.keywords]
        while nodes:
            node = nodes.pop()
            if isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) in safe:
                continue
            if not isinstance(node, _SAFE_SYNTAX) or self._is_unbounded(node):
                shown = ast.unparse(node) or type(node).__name__
                shown = re.sub(r"_column\d+_", lambda m: self._aliases.get(m[0], m[0]), shown)
                raise ValueError(
                    f"A saved formula cannot hold {shown} (in {self.text}). It may use arithmetic, "
                    f"comparisons, C, I, {', '.join([*TRANSFORMS, *_MATHS])}. "
                    "Compute anything else as a column first."
                )
            nodes.extend(ast.iter_child_nodes(node))

    def _is_unbounded(self, node: ast.AST) -> bool:
        """Whether safe syntax could still reach a function's insides, or all of memory."""
        if isinstance(node, ast.keyword):
            return node.arg is None or node.arg.startswith("_") or node.arg == "out"
        if not isinstance(node, ast.BinOp):
            return False
        for side in (node.left, node.right):
            if isinstance(side, ast.List | ast.Tuple) or _holds(side, str | bytes):
                return True
        on_columns = any(_word(inner) in self._aliases for inner in ast.walk(node))
        small = all(_holds(side, int | float, most=100) for side in (node.left, node.right))
        return isinstance(node.op, ast.Pow) and not on_columns and not small

    def _run(self, tree: ast.expr, names: dict[str, Any], available: Sequence[str]) -> Any:
        scope = {**_FUNCTIONS, **self._context, **names}
        scope |= {alias: transform for alias, (_, transform) in self._calls.items()}
        for name in {_word(node) for node in ast.walk(tree)} & {"contr", *_CONTRASTS}:
            scope[name] = require("formulaic.transforms", "stats").TRANSFORMS[name]
        code = compile(ast.fix_missing_locations(ast.Expression(tree)), "<formula>", "eval")
        try:
            with np.errstate(all="ignore"):
                return eval(code, {"__builtins__": builtins, **scope})
        except NameError as error:
            name = str(error.name)
            called = any(_called(node) == name for node in ast.walk(tree))
            cause = f"There is no function {name!r}." if called else no_such_column(name, available)
            raise ValueError(f"Cannot compute {self.text}. {cause}") from None
        except Exception as error:
            hint = ". Write a power as **, not ^." if "^" in self.text else ""
            raise ValueError(f"Cannot compute {self.text}: {error}{hint}") from error

    def _nodes(self) -> list[ast.AST]:
        return [node for top in (self._tree, self._category) if top for node in ast.walk(top)]

    def _alias(self, column: str) -> str:
        if column not in self._available:
            raise ValueError(no_such_column(column, list(self._available)))
        known = {name: alias for alias, name in self._aliases.items()}
        alias = known.get(column, f"_column{len(known)}_")
        self._aliases[alias] = column
        return alias

    def _unquote(self, match: re.Match[str]) -> str:
        return match[0] if match[1] is None else f" {self._alias(match[1])} "

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Name(self._alias(node.id), node.ctx) if node.id in self._available else node

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        dotted = ast.unparse(node)  # R's column names, such as Sepal.Length
        if dotted in self._available:
            return ast.Name(self._alias(dotted), node.ctx)
        return node if dotted in _SAFE_NAMES else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = _called(node)
        if name == "Q" and len(node.args) == 1 and isinstance(node.args[0], ast.Constant):
            return ast.Name(self._alias(str(node.args[0].value)), ast.Load())
        node.args = [self.visit(argument) for argument in node.args]
        node.keywords = [self.visit(keyword) for keyword in node.keywords]
        if name is None:  # a plain name is a function, even where a column shares it
            node.func = self.visit(node.func)
        elif name in TRANSFORMS:
            node.func = ast.Name(f"_{name}{len(self._calls)}_", ast.Load())
            self._calls[node.func.id] = node, TRANSFORMS[name](name)
        return node


def _category_options(contrasts: Any = None, *, levels: Any = None) -> tuple[Any, Any]:
    return contrasts, levels


def _called(node: ast.AST) -> str | None:
    is_named_call = isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
    return _word(node.func) if is_named_call else None  # type: ignore[attr-defined]


def _word(node: ast.AST) -> str:
    return getattr(node, "id", None) or getattr(node, "attr", "")


def _holds(node: ast.AST, kind: Any, most: float | None = None) -> bool:
    """Whether `node` is a literal of this kind, its sign aside."""
    node = node.operand if isinstance(node, ast.UnaryOp) else node
    value: Any = node.value if isinstance(node, ast.Constant) else None
    return isinstance(value, kind) and (most is None or value <= most)


def _operand(frame: Frame, name: str, kind: ColumnType, keep_integers: bool) -> Any:
    """A column as a Series of the type that it had in the fit, wide enough for arithmetic."""
    if kind == "time":
        series = frame.series(name)
        return series if series.dtype.kind in "mM" else pd.to_datetime(series)
    if kind == "text":
        if isinstance(frame.column(name).dtype, pd.CategoricalDtype):
            return frame.series(name)
        labels, is_numeric = frame.labels(name), type_of(frame.column(name)) == "number"
        spell = (lambda x: str(x).removesuffix(".0")) if is_numeric else str
        return pd.Series(np.array([*map(spell, labels.levels), None], dtype=object)[labels.codes])
    numbers = frame.numbers(name)
    if kind == "boolean":
        return pd.Series(numbers == 1)
    wide = np.int64 if keep_integers and numbers.dtype.kind in "iu" else np.float64
    return pd.Series(numbers.astype(wide, copy=False), copy=False)
