"""The flags. typer builds each command from a dataclass, and parsing returns an instance."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, BadParameter, Option

app = typer.Typer(
    help="Logistic regression on CSV, TSV, whitespace-separated, Parquet and LIBSVM files.",
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)

Solver = Literal["auto", "newton", "gd", "sgd", "adam", "rmsprop", "adagrad"]
Files = Annotated[list[str], Argument(metavar="FILE...", help="Files, folders or patterns.")]
Texts = list[str] | None

_NOT_WRITTEN = (".gz", ".bz2", ".xz", ".zst", ".zip", ".xls", ".xlsx", ".ods", ".json")
_STEPPING = ("step", "decay", "reduction", "epochs", "start", "time_limit")
# The flags that each solver takes, of those that not all do.
_SOLVER_FLAGS = {
    "auto": (),
    "newton": ("epochs", "start", "time_limit"),
    "gd": _STEPPING,
    **dict.fromkeys(("sgd", "adam", "rmsprop", "adagrad"), (*_STEPPING, "batch_size", "replace")),
}


def _column(help: str) -> typer.models.OptionInfo:
    return Option(metavar="COLUMN", help=help)


def flag(field: str) -> str:
    return "--" + field.replace("_", "-")


@dataclass(kw_only=True)
class Reading:
    """How to read the files."""

    names: Annotated[str | None, Option(metavar="A,B,...", help="Name the columns.")] = None
    na: Annotated[Texts, Option(metavar="[COLUMN=]VALUE", help="A value that means missing.")] = (
        None
    )
    not_na: Annotated[Texts, Option(metavar="VALUE", help="Keep a value such as NA as text.")] = (
        None
    )
    header: Annotated[bool | None, Option(help="Whether the table has a header.")] = None
    skip: Annotated[int | None, Option(min=0, metavar="N", help="Lines above the table.")] = None
    separator: Annotated[str | None, Option(metavar="CHAR", help="Or 'tab' or 'space'.")] = None
    decimal: Annotated[Literal[".", ","] | None, Option(help="The decimal mark.")] = None
    encoding: Annotated[str, Option(metavar="NAME", help="Such as cp1252 or utf-16.")] = "utf-8"
    json: Annotated[bool, Option("--json", help="Report as one JSON object.")] = False

    def __post_init__(self) -> None:
        _check("names", all(map(str.strip, (self.names or "x").split(","))), "has an empty name")
        if self.separator is not None:
            self.separator = {"tab": "\t", r"\t": "\t", "space": " "}.get(
                self.separator, self.separator
            )
            _check("separator", len(self.separator) == 1, "must be one character, tab or space")

    def given(self, *fields: str) -> list[str]:
        """The flags, among these fields, that the user passed."""
        values = ((field, getattr(self, field)) for field in fields)
        return [flag(field) for field, value in values if value is not None and value is not False]


@dataclass(kw_only=True)
class Fitting:
    """What to fit, and how."""

    files: Files
    target: Annotated[str | None, _column("What to predict; by default the last column.")] = None
    formula: Annotated[str | None, Option(metavar="F", help="As in 'y ~ x + C(z)'.")] = None
    positive: Annotated[str | None, Option(metavar="LABEL", help="The label that is 1.")] = None
    reference: Annotated[Texts, Option(metavar="COLUMN=LEVEL", help="A base level.")] = None
    categorical: Annotated[Texts, _column("Take its values as levels.")] = None
    drop: Annotated[Texts, _column("Leave it out.")] = None
    id: Annotated[Texts, _column("Leave it out, and copy it to predictions.")] = None

    weights: Annotated[str | None, _column("Frequency weights.")] = None
    sampling_weights: Annotated[str | None, _column("Survey weights; errors are robust.")] = None
    trials: Annotated[str | None, _column("The target counts successes out of these.")] = None
    offset: Annotated[str | None, _column("Added to each row's log-odds.")] = None
    cluster: Annotated[str | None, _column("Groups, for robust errors and for splits.")] = None
    cov: Annotated[Literal["classic", "HC0", "HC1"] | None, Option(help="Standard errors.")] = None
    robust: Annotated[bool, Option("--robust", help="Short for --cov HC1.")] = False
    firth: Annotated[bool, Option("--firth", help="Firth's correction.")] = False

    C: Annotated[float | None, Option("--C", metavar="C", help="1 / penalty strength.")] = None
    l1_ratio: Annotated[float | None, Option(metavar="R", help="0 is ridge, 1 lasso.")] = None
    standardize: Annotated[bool | None, Option(help="Scale numbers for the fit.")] = None
    cv: Annotated[int | None, Option(min=2, metavar="K", help="Folds; chooses C.")] = None
    holdout: Annotated[float | None, Option(metavar="FRACTION", help="Rows to test on.")] = None
    seed: Annotated[int, Option(min=0, metavar="N", help="For splits and shuffles.")] = 0

    solver: Annotated[Solver, Option(help="auto is exact and fastest.")] = "auto"
    step: Annotated[float | None, Option(metavar="S", help="A constant step.")] = None
    decay: Annotated[
        float | None, Option(metavar="A", help="Add A / (1 + epoch + position) to the step.")
    ] = None
    epochs: Annotated[
        int | None, Option("--epochs", "--iterations", min=1, metavar="N", help="Passes to make.")
    ] = None
    batch_size: Annotated[int | None, Option(min=1, metavar="N", help="Rows in an update.")] = None
    replace: Annotated[bool, Option("--replace", help="Draw each batch afresh.")] = False
    reduction: Annotated[Literal["mean", "sum"] | None, Option(help="Of a batch.")] = None
    start: Annotated[float | None, Option(metavar="W", help="Every coefficient's start.")] = None
    tol: Annotated[float | None, Option(min=0, metavar="T", help="When to stop.")] = None
    time_limit: Annotated[float | None, Option(min=0, metavar="SECONDS", help="Stop then.")] = None

    save: Annotated[Path | None, Option(metavar="FILE", help="Write the model as JSON.")] = None
    plot: Annotated[Path | None, Option(metavar="DIR", help="Write pictures there.")] = None


@app.command("fit")
@dataclass(kw_only=True)
class FitSettings(Reading, Fitting):
    """Fit a model and print its coefficients. Flags that take a column or value can repeat."""

    def __post_init__(self) -> None:
        super().__post_init__()
        _check("C", self.C is None or self.C > 0, "must be above 0")
        _check("l1_ratio", self.l1_ratio is None or 0 <= self.l1_ratio <= 1, "must be from 0 to 1")
        _check("holdout", self.holdout is None or 0 < self.holdout < 1, "must be between 0 and 1")
        _check("l1_ratio", self.l1_ratio is None or self.penalised, "needs --C or --cv")
        _check("reference", all("=" in each for each in self.reference or ()), "takes COLUMN=LEVEL")
        if self.formula is not None:
            self._refuse("--formula, which names the columns", "target", "drop")
        if self.robust:
            self._refuse("--robust", "cov")
            self.cov = "HC1"
        solver = f"--solver {self.solver}"
        taken = _SOLVER_FLAGS[self.solver]
        if self.solver == "sgd" and self.penalised:
            solver, taken = "--solver sgd under a penalty, which sets its own steps", ("epochs",)
        self._refuse(solver, *(field for field in _SOLVER_FLAGS["sgd"] if field not in taken))
        if self.is_textbook:
            plain = ("C", "cv", "weights", "sampling_weights", "trials", "offset")
            self._refuse(f"{solver}, which is the textbook's plain method", *plain)
        if self.has_errors:
            self._refuse("the exact unpenalised fit", "tol")
        else:
            self._refuse("a fit that has no standard errors", "robust", "cov", "firth")

    @property
    def penalised(self) -> bool:
        return self.cv is not None if self.C is None else math.isfinite(self.C)

    @property
    def has_errors(self) -> bool:
        """Whether this is `logit`'s fit."""
        return self.solver == "auto" and not self.penalised

    @property
    def is_textbook(self) -> bool:
        return self.solver != "auto" and not (self.solver == "sgd" and self.penalised)

    def _refuse(self, beside: str, *fields: str) -> None:
        for given in self.given(*fields):
            raise BadParameter(f"it does not go with {beside}.", param_hint=given)


@dataclass(kw_only=True)
class Predicting:
    """What to predict, and where to put it."""

    model: Annotated[Path, Argument(metavar="MODEL", help="From fit --save or fastlogreg.save.")]
    files: Files
    output: Annotated[
        Path | None, Option(metavar="FILE", help=".csv, .tsv or .parquet; else standard output.")
    ] = None
    threshold: Annotated[
        float | None, Option(metavar="P", help="Predict the event from this probability up (0.5).")
    ] = None
    id: Annotated[Texts, _column("Copy it to the predictions.")] = None
    target: Annotated[str | None, _column("The labels, for an estimator from Python.")] = None
    first_index: Annotated[
        int | None, Option(min=0, max=1, metavar="0|1", help="Of LIBSVM, for a model from Python.")
    ] = None


@app.command("predict")
@dataclass(kw_only=True)
class PredictSettings(Reading, Predicting):
    """Write a prediction for every row, and score them if the files have labels."""

    def __post_init__(self) -> None:
        super().__post_init__()
        suffix = "" if self.output is None else self.output.suffix.lower()
        _check("output", suffix not in _NOT_WRITTEN, f"writes .csv, .tsv or .parquet, not {suffix}")
        _check(
            "threshold", self.threshold is None or 0 <= self.threshold <= 1, "must be from 0 to 1"
        )


def _check(field: str, holds: bool, rule: str) -> None:
    if not holds:
        raise BadParameter(f"it {rule}.", param_hint=flag(field))
