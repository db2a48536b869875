"""Save and load fitted models as JSON. Loading runs no code from the file."""

import json
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from ..atomic import replacing
lazy from ..tables.recipe import Recipe
lazy from .estimators import estimator_from_dict, estimator_to_dict

FORMAT = "fastlogreg model"
VERSION = 1

# Each kind of model: the module and the class. Nothing else can be built from a file.
_KINDS = {
    "logit": ("fastlogreg.inference.result", "LogitFit"),
    "point": ("fastlogreg.inference.point", "PointFit"),
    "LogisticRegression": ("fastlogreg.estimators", "LogisticRegression"),
    "LogisticRegressionCV": ("fastlogreg.estimators", "LogisticRegressionCV"),
}
_FITS = ("logit", "point")


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a result of `logit`, a fitted estimator, or a model that `load` returned.

    The file is replaced only once the new one is complete.
    """
    kind = _kind_of(model)
    document: dict[str, Any] = {"format": FORMAT, "version": VERSION, "kind": kind}
    if kind in _FITS:
        recipe = model.design.recipe
        document |= {"files": recipe and recipe.to_dict(), "model": model.to_dict()}
    else:
        document["model"] = estimator_to_dict(model)
    text = json.dumps(document, allow_nan=False, separators=(",", ":"))
    with replacing(path) as stream:
        stream.write(f"{text}\n".encode())


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or `fastlogreg fit --save` wrote. It predicts the same bits."""
    try:
        document = json.loads(Path(path).expanduser().read_bytes(), parse_constant=_refuse)
    except FileNotFoundError:
        raise FileNotFoundError(f"There is no model file at {path}.") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{path} is damaged, or is not a model file: {error}.") from None
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{path} is JSON, but not a fastlogreg model file.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than this release reads "
            f"({VERSION}). Upgrade fastlogreg."
        )
    try:
        return _build(document)
    except (ValueError, TypeError, LookupError, AttributeError, ArithmeticError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else str(error)
        raise ValueError(f"{path} is damaged: {cause.rstrip('.')}.") from None


def _kind_of(model: Any) -> str:
    for kind, (module, name) in _KINDS.items():
        if type(model) is getattr(sys.modules.get(module), name, None):
            return kind
    raise TypeError(
        "save takes a result of logit, or fastlogreg's LogisticRegression or LogisticRegressionCV, "
        f"not {type(model).__module__}.{type(model).__name__}."
    )


def _build(document: dict[str, Any]) -> Any:
    if document["version"] != VERSION:
        raise ValueError(f"{document['version']!r} is no format version")
    module, name = _KINDS[document["kind"]]
    cls = getattr(import_module(module), name)
    if document["kind"] not in _FITS:
        return estimator_from_dict(cls, document["model"])
    model = cls.from_dict(document["model"])
    model.design.recipe = document["files"] and Recipe.from_dict(document["files"])
    return model


def _refuse(constant: str) -> None:
    raise ValueError(f"it holds {constant}")
