"""The fields of an options model as text, for command-line flags and console forms alike."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

lazy from pydantic import BaseModel

Schema = dict[str, Any]


@dataclass(frozen=True)
class Option:
    path: tuple[str, ...]
    """The field's name, after those of the models that hold it."""
    help: str
    default: Any
    required: bool
    words: tuple[str, ...]
    """The fixed values that it takes."""
    kinds: tuple[str, ...]
    """The JSON types of the other values that it takes."""

    @property
    def shown_default(self) -> str:
        if isinstance(self.default, float):
            return f"{self.default:.3g}"
        return str(self.default) if type(self.default) in (str, int) else ""

    def parse(self, text: str) -> Any:
        """A word as it is, a list with commas, or JSON. The model checks the value afterwards."""
        if text in self.words:
            return text
        if {"[": "array", "{": "object"}.get(text[:1]) in self.kinds:
            return json.loads(text)
        return [part.strip() for part in text.split(",")] if "array" in self.kinds else text


def options_of(model: type[BaseModel]) -> list[Option]:
    """A field that is a model itself gives its own fields."""
    root = model.model_json_schema()
    return list(_options(root, root, ()))


def nested(values: Iterable[tuple[Option, Any]]) -> dict[str, Any]:
    """The values as the model takes them."""
    document: dict[str, Any] = {}
    for option, value in values:
        parent = document
        for step in option.path[:-1]:
            parent = parent.setdefault(step, {})
        parent[option.path[-1]] = value
    return document


def _options(model: Schema, root: Schema, above: tuple[str, ...]) -> Iterator[Option]:
    for name, field in model["properties"].items():
        variants = _variants(field, root)
        if len(variants) == 1 and "properties" in variants[0]:
            yield from _options(variants[0], root, (*above, name))
            continue
        yield Option(
            path=(*above, name),
            help=" ".join(field.get("description", "").split()),
            default=field.get("default"),
            required=name in model.get("required", ()),
            words=tuple(word for variant in variants for word in _words(variant)),
            kinds=tuple(v.get("type", "string") for v in variants if not _words(v)),
        )


def _words(variant: Schema) -> list[str]:
    return list(map(str, variant.get("enum", [variant["const"]] if "const" in variant else [])))


def _variants(field: Schema, root: Schema) -> list[Schema]:
    """The alternatives of a field's type, but for null."""
    if "$ref" in field:
        return _variants(root["$defs"][field["$ref"].rpartition("/")[2]], root)
    if "anyOf" in field:
        return [variant for choice in field["anyOf"] for variant in _variants(choice, root)]
    return [] if field.get("type") == "null" else [field]
