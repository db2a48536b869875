"""A model's outline, from a formula or from a list of columns. No data is read here."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..extras import require
from .expression import QUOTED, Expression
from .factor import Factor
from .frame import no_such_column


@dataclass
class Outline:
    """`terms` are the products of factors that the model holds, beside any intercept."""

    text: str
    target: Factor
    terms: list[tuple[Factor, ...]]
    intercept: bool = True

    @property
    def factors(self) -> list[Factor]:
        """The predictors, each once."""
        return list({id(factor): factor for term in self.terms for factor in term}.values())


@dataclass(frozen=True)
class Columns:
    """A model of `target` on other columns. Names are never parsed, so any name will do.

    `features` defaults to every other column. Text columns are categories, as are `categorical`.
    """

    target: str
    features: Sequence[str] | None = None
    categorical: Collection[str] = ()


def outline_of(
    model: str | Columns,
    names: Sequence[str],
    reserved: Collection[str] = (),
    context: Mapping[str, Any] | None = None,
) -> Outline:
    """`reserved` columns, such as weights, are left out of "all other columns"."""
    spare = [name for name in names if name not in reserved]
    if isinstance(model, str):
        return _parse(model, names, spare, context)
    others = [name for name in spare if name != model.target]
    features = others if model.features is None else list(dict.fromkeys(model.features))
    known = set(names)
    for name in (*features, *model.categorical):
        if name not in known:
            raise ValueError(no_such_column(name, names))
    terms: list[tuple[Factor, ...]] = [
        (Factor(name, categorical=True if name in model.categorical else None),)
        for name in features
    ]
    text = f"{model.target} ~ {' + '.join(features) or 1}"
    return _checked(Outline(text, Factor(model.target), terms))


def _parse(
    text: str, names: Sequence[str], spare: list[str], context: Mapping[str, Any] | None
) -> Outline:
    formulaic = require("formulaic", "stats")
    _refuse_unquoted_names(text, names)
    known = set(names)
    try:
        formula = formulaic.Formula(text, _context={"__formulaic_variables_available__": spare})
        # Tokens, not terms: a misspelt name after a minus sign is in no term.
        for token in require("formulaic.parser.algos", "stats").tokenize(text):
            if token.kind is token.Kind.NAME and token.token not in known and token.token != ".":
                raise ValueError(no_such_column(token.token, names))
    except (formulaic.errors.FormulaicError, SyntaxError) as error:
        cause = str(error).splitlines()[0]
        raise ValueError(f"Cannot read the formula {text!r}: {cause}") from None
    left, right = getattr(formula, "lhs", None), getattr(formula, "rhs", None)
    simple = all(isinstance(side, formulaic.SimpleFormula) for side in (left, right))
    if left is None or right is None or not simple or [len(t.factors) for t in left] != [1]:
        raise ValueError(f"A formula reads 'target ~ terms', with one target; {text!r} does not.")

    def build(parsed: Any) -> Factor:
        if parsed.eval_method.value == "lookup":
            return Factor(parsed.expr)
        if parsed.eval_method.value == "literal":
            raise ValueError(f"Write arithmetic with the number {parsed.expr} inside I(...).")
        for call, argument in (("offset(", "offset"), ("cbind(", "trials")):
            if parsed.expr.startswith(call):
                raise ValueError(f"Use the argument `{argument}` in place of {parsed.expr}.")
        expression = Expression(parsed.expr, known, context)
        return Factor(parsed.expr, expression, categorical=expression.categorical or None)

    products = [term.factors for term in right if term != "1"]
    factors = {parsed.expr: parsed for product in products for parsed in product}
    built = {name: build(parsed) for name, parsed in factors.items()}
    terms = [tuple(built[parsed.expr] for parsed in product) for product in products]
    return _checked(Outline(text, build(left[0].factors[0]), terms, len(terms) < len(right)))


def _checked(outline: Outline) -> Outline:
    if any(factor.name == outline.target.name for factor in outline.factors):
        raise ValueError(f"The target {outline.target.name!r} cannot also be a predictor.")
    return outline


def _refuse_unquoted_names(text: str, names: Sequence[str]) -> None:
    """Unquoted, `education-num` would silently mean the term education, without the term num."""
    bare = QUOTED.sub("``", text)
    for name in names:
        is_word = re.fullmatch(r"[\w.]*", name) or not re.search(r"[^\W\d]", name)
        if is_word or name != name.strip() or name not in bare:
            continue
        if re.search(rf"(?<![\w.]){re.escape(name)}(?![\w.])", bare):
            raise ValueError(f"Put the column name {name!r} in backticks in the formula: `{name}`.")
