"""This module reads an eval's `matrix`, and lists the variants that it stands for."""

import math
import re
from collections import Counter
from itertools import product
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag

from everdict.core import limits
from everdict.core.text import one_line
from everdict.schemas.base import Shape, Text
from everdict.schemas.harnesses import HarnessChoice, HarnessRef, InlineHarness, Pins, is_reference, with_json_params
from everdict.schemas.registry import LATEST

MATRIX_ID_PREFIX = "matrix-"
_PARAM = re.compile(r"params\.[A-Za-z_][A-Za-z0-9_]{0,199}")
# These say how an agent is started, so a harness that gives one of them takes none from the shared settings.
_WAYS_TO_START = ("kind", "command", "python", "url", "services")
_LABEL_CHARS = 40


class Variant(Shape):
    """One combination of a matrix's values."""

    matrix: str = Field(description="The id of the matrix.")
    place: int = Field(description="Among the matrix's variants, from 0.")
    name: str
    values: dict[str, str] = Field(description="By the keys of the matrix. A harness is given by its name.")


class Combination(NamedTuple):
    name: str
    values: dict[str, str]
    harness: HarnessRef | InlineHarness


def is_matrix_id(identifier: str) -> bool:
    return identifier.startswith(MATRIX_ID_PREFIX)


def _kind_of_axis(values: Any) -> str | None:
    if isinstance(values, dict):
        return "<labelled>"
    if not isinstance(values, list):
        return None
    return "<harnesses>" if any(isinstance(value, dict | Shape) for value in values) else "<values>"


_Axis = Annotated[
    Annotated[list[Text], Tag("<values>")]
    | Annotated[dict[str, Text], Tag("<labelled>")]
    | Annotated[list[HarnessChoice], Tag("<harnesses>")],
    Discriminator(_kind_of_axis, custom_error_type="axis", custom_error_message="should be a list, such as [a, b]"),
]


def _with_known_keys(written: Any) -> Any:
    """Also reads `params: {style: [...]}`, as a harness nests it, as `params.style`."""
    if not isinstance(written, dict):
        return written
    axes: dict[str, Any] = {}
    for key, axis in written.items():
        nested = key == "params" and isinstance(axis, dict)
        found = {f"params.{name}": values for name, values in axis.items()} if nested else {str(key): axis}
        if twice := found.keys() & axes.keys():
            raise ValueError(f"{min(twice)!r} is given twice")
        axes |= found
    for key, axis in axes.items():
        if key not in ("model", "harness") and not _PARAM.fullmatch(key):
            raise ValueError(f"{key[:100]!r} cannot vary. The keys are 'model', 'params.NAME' and 'harness'")
        if key != "harness" and _kind_of_axis(axis) == "<harnesses>":
            raise ValueError(f"the values of {key!r} must be text or numbers")
    return axes


def _checked(axes: dict[str, Any]) -> dict[str, Any]:
    if not axes:
        raise ValueError("it varies nothing. Give 'model', 'params.NAME' or 'harness' a list of values")
    if (size := math.prod(map(len, axes.values()))) > limits.MATRIX_VARIANTS:
        raise ValueError(f"it has {size:,} combinations, which is over the limit of {limits.MATRIX_VARIANTS}")
    for key, axis in axes.items():
        _check_axis(key, list(axis.values()) if isinstance(axis, dict) else axis)
    return axes


def _check_axis(key: str, values: list[Any]) -> None:
    if not values:
        raise ValueError(f"{key!r} has no values")
    if key == "harness" and isinstance(values[0], str):
        raise ValueError("'harness' takes a list of whole harnesses, such as [{id: old}, {command: ./agent}]")
    if key == "model" and not all(value.strip() for value in values):
        raise ValueError("one of the models has no name")
    if any(value in values[:place] for place, value in enumerate(values)):
        raise ValueError(f"{key!r} has the same value twice. To repeat a run, use 'trials'")


Axes = Annotated[dict[str, _Axis], BeforeValidator(_with_known_keys), AfterValidator(_checked)]


def with_whole_harnesses(document: Any) -> Any:
    """Returns an eval's document in which each of `matrix.harness` has the settings that `harness` shares with them.

    `harness` is then the first of them, so that every eval has one. Whatever is ill-formed is left for validation.
    """
    matrix = document.get("matrix") if isinstance(document, dict) else None
    listed = matrix.get("harness") if isinstance(matrix, dict) else None
    if not (matrix and isinstance(listed, list) and listed):
        return document
    shared = document.get("harness") or {}
    listed = [{"id": harness} if isinstance(harness, str) else harness for harness in listed]
    if shared and shared not in listed:
        if not isinstance(shared, dict) or is_reference(shared):
            raise ValueError("beside matrix.harness, 'harness' may only hold settings that those harnesses share")
        listed = [_with_shared(harness, shared) for harness in listed]
    return document | {"harness": listed[0], "matrix": matrix | {"harness": listed}}


def with_typed_params(document: Any) -> Any:
    """Returns an eval's document in which each Python agent knows which of the matrix's params are not text."""
    matrix = document.get("matrix") if isinstance(document, dict) else None
    if not isinstance(matrix, dict) or "harness" not in document:
        return document
    axes = {str(key).removeprefix("params."): axis for key, axis in matrix.items() if _PARAM.fullmatch(str(key))}
    if isinstance(matrix.get("params"), dict):
        axes |= matrix["params"]
    params = [(name, value) for name, axis in axes.items() for value in _values_of(axis)]
    if isinstance(matrix.get("harness"), list):
        matrix = matrix | {"harness": [with_json_params(harness, params) for harness in matrix["harness"]]}
    return document | {"harness": with_json_params(document["harness"], params), "matrix": matrix}


def _values_of(axis: Any) -> list[Any]:
    if isinstance(axis, dict):
        return list(axis.values())
    return axis if isinstance(axis, list) else []


def _with_shared(harness: Any, shared: dict[str, Any]) -> Any:
    if not isinstance(harness, dict) or is_reference(harness):
        return harness
    if any(key in harness for key in _WAYS_TO_START):
        shared = {key: value for key, value in shared.items() if key not in _WAYS_TO_START}
    merged = shared | harness
    for key in ("env", "params"):
        if isinstance(shared.get(key), dict) and isinstance(harness.get(key), dict):
            merged[key] = shared[key] | harness[key]
    return merged


def combinations(harness: HarnessRef | InlineHarness, axes: dict[str, Any]) -> list[Combination]:
    """The last key changes fastest."""
    found = []
    for chosen in product(*(_labelled(key, axis).items() for key, axis in axes.items())):
        labels = {key: label for key, (label, _) in zip(axes, chosen, strict=True)}
        values = {key: value for key, (_, value) in zip(axes, chosen, strict=True)}
        agent = _with_values(values.get("harness", harness), values)
        if "harness" in values:
            values["harness"] = labels["harness"]
        name = ", ".join(f"{key.removeprefix('params.')}={label}" for key, label in labels.items())
        found.append(Combination(name, values, agent))
    return found


def _labelled(key: str, axis: Any) -> dict[str, Any]:
    """Returns the values of one key, each under a short label that no other has."""
    if isinstance(axis, dict):
        return axis
    if key == "harness":
        labels = _harness_labels(axis)
    elif key == "model":
        labels = [one_line(model, 100) for model in axis]
    else:
        labels = [one_line(value, _LABEL_CHARS) or '""' for value in axis]
    if len(set(labels)) < len(labels):
        labels = [f"{label} #{number}" for number, label in enumerate(labels, 1)]
    return dict(zip(labels, axis, strict=True))


def _harness_labels(harnesses: list[HarnessRef | InlineHarness]) -> list[str]:
    sharing = Counter(harness.id for harness in harnesses)

    def label(harness: HarnessRef | InlineHarness) -> str:
        if isinstance(harness, HarnessRef):
            return harness.id if harness.version == LATEST else f"{harness.id}@{harness.version}"
        if sharing[harness.id] == 1:
            return harness.id
        ways = (getattr(harness, key, None) for key in ("model", "python", "command", "url"))
        return one_line(next(filter(None, ways), harness.kind), _LABEL_CHARS)

    return [label(harness) for harness in harnesses]


def _with_values(harness: HarnessRef | InlineHarness, values: dict[str, Any]) -> HarnessRef | InlineHarness:
    params = {key.removeprefix("params."): value for key, value in values.items() if key.startswith("params.")}
    model = {"model": values["model"]} if "model" in values else {}
    if not (params or model):
        return harness
    if isinstance(harness, InlineHarness) and harness.pins is None:
        return harness.model_copy(update=model | {"params": harness.params | params})
    # A registered harness cannot be changed, and pins that the eval has would win over a changed one.
    pins = harness.pins or Pins()
    pins = pins.model_copy(update=model | {"params": (pins.params or {}) | params or None})
    return harness.model_copy(update={"pins": pins})
