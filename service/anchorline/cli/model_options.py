"""Command-line options made from the pydantic option models, so that none is stated twice."""

import json
import pkgutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from pydantic import BaseModel

Schema = dict[str, Any]


@dataclass(frozen=True)
class Fields:
    """A model, named and not yet imported, whose fields become options under a heading."""

    heading: str
    reference: str

    @property
    def model(self) -> "type[BaseModel]":
        return pkgutil.resolve_name(self.reference)


READING = Fields("Reading the responses", "anchorline.files.options:ReadOptions")
CALIBRATION = Fields("Calibration", "anchorline.calibration.options:CalibrationOptions")
SCORING = Fields("Scoring", "anchorline.scoring.requests:ScoringOptions")
BANK_TABLES = Fields("Reading tables", "anchorline.files.banks.options:BankOptions")
DRAFT = Fields("Reading the export", "anchorline.files.lms.drafts:DraftOptions")
GRADEBOOK = Fields("Gradebook", "anchorline.files.lms.gradebook:GradebookOptions")


class FieldValue(click.ParamType):  # type: ignore[type-arg]
    """A word as it is, a list with commas, or JSON. The model checks the value afterwards."""

    name = "value"

    def __init__(self, variants: list[Schema]) -> None:
        self.words = [word for variant in variants for word in _words(variant)]
        self.kinds = [variant.get("type", "string") for variant in variants if not _words(variant)]

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        names = {"array": "A,B,...", "object": "JSON", "string": "TEXT"}
        return "|".join(self.words + [names.get(kind, kind.upper()) for kind in self.kinds])

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if value in self.words:
            return value
        if {"[": "array", "{": "object"}.get(value[:1]) in self.kinds:
            try:
                return json.loads(value)
            except ValueError as error:
                self.fail(f"this is not JSON: {error}", param, ctx)
        return [part.strip() for part in value.split(",")] if "array" in self.kinds else value


class FieldOption(click.Option):
    def __init__(self, argument: str, path: tuple[str, ...], field: Schema, root: Schema) -> None:
        self.argument, self.path = argument, path
        flag, variants = _flag(path), _variants(field, root)
        text = " ".join(field.get("description", "").replace("`", "'").split())
        if isinstance(default := field.get("default"), str | int | float) and default is not False:
            text += f"  [default: {f'{default:.3g}' if isinstance(default, float) else default}]"
        name = "__".join((argument, *path))
        if [variant.get("type") for variant in variants] == ["boolean"]:
            flags = flag if default is False else f"{flag}/--no-{flag[2:]}"
            super().__init__([flags, name], is_flag=True, default=None, help=text)
        else:
            super().__init__([flag, name], type=FieldValue(variants), help=text)


class ModelCommand(click.Command):
    """Passes its callback one validated model for each entry of `models`."""

    def __init__(self, *args: Any, models: Mapping[str, Fields], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.models = models

    @cached_property
    def field_options(self) -> list[FieldOption]:
        options = []
        for argument, fields in self.models.items():
            root = fields.model.model_json_schema()
            options += [
                FieldOption(argument, path, field, root) for path, field in _leaves(root, root)
            ]
        return options

    def get_params(self, ctx: click.Context) -> list[click.Parameter]:
        return [*super().get_params(ctx), *self.field_options]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections = {"Options": super().get_params(ctx)}
        for option in self.field_options:
            sections.setdefault(self.models[option.argument].heading, []).append(option)
        for heading, params in sections.items():
            options = [param for param in params if isinstance(param, click.Option)]
            with formatter.section(heading):
                formatter.write_dl([r for option in options if (r := option.get_help_record(ctx))])

    def invoke(self, ctx: click.Context) -> Any:
        given: dict[str, Schema] = {argument: {} for argument in self.models}
        for option in self.field_options:
            if (value := ctx.params.pop(str(option.name))) is not None:
                parent = given[option.argument]
                for step in option.path[:-1]:
                    parent = parent.setdefault(step, {})
                parent[option.path[-1]] = value
        for argument, fields in self.models.items():
            ctx.params[argument] = self._validated(fields.model, given[argument], ctx)
        return super().invoke(ctx)

    def _validated(
        self, model: "type[BaseModel]", given: Schema, ctx: click.Context
    ) -> "BaseModel":
        from pydantic import ValidationError

        try:
            return model.model_validate(given)
        except ValidationError as error:
            lines = []
            for fault in error.errors():
                at = [
                    o.opts[0] for o in self.field_options if fault["loc"][: len(o.path)] == o.path
                ]
                lines.append(": ".join([*at[:1], fault["msg"].removeprefix("Value error, ")]))
            raise click.UsageError("\n".join(lines), ctx) from None


def _flag(path: tuple[str, ...]) -> str:
    return "--" + "-".join(path).replace("_", "-")


def _words(variant: Schema) -> list[str]:
    return list(map(str, variant.get("enum", [variant["const"]] if "const" in variant else [])))


def _variants(field: Schema, root: Schema) -> list[Schema]:
    """The alternatives of a field's type, but for null."""
    if "$ref" in field:
        return _variants(root["$defs"][field["$ref"].rpartition("/")[2]], root)
    if "anyOf" in field:
        return [variant for choice in field["anyOf"] for variant in _variants(choice, root)]
    return [] if field.get("type") == "null" else [field]


def _leaves(model: Schema, root: Schema) -> Iterator[tuple[tuple[str, ...], Schema]]:
    """Each field with its path. A field that is a model itself gives its own fields."""
    for name, field in model["properties"].items():
        variants = _variants(field, root)
        if len(variants) == 1 and "properties" in variants[0]:
            yield from (((name, *path), leaf) for path, leaf in _leaves(variants[0], root))
        else:
            yield (name,), field
