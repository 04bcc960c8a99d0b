"""Command-line options made from the pydantic option models, so that none is stated twice."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import click
lazy from pydantic import BaseModel, ValidationError

from anchorline.options import Option, nested, options_of


@dataclass(frozen=True)
class Fields:
    """A model, named and not yet imported, whose fields become options under a heading."""

    heading: str
    reference: str

    @property
    def model(self) -> type[BaseModel]:
        return pkgutil.resolve_name(self.reference)


READING = Fields("Reading the responses", "anchorline.files.options:ReadOptions")
CALIBRATION = Fields("Calibration", "anchorline.calibration.options:CalibrationOptions")
SCORING = Fields("Scoring", "anchorline.scoring.requests:ScoringOptions")
BANK_TABLES = Fields("Reading tables", "anchorline.files.banks.options:BankOptions")
DRAFT = Fields("Reading the export", "anchorline.files.lms.drafts:DraftOptions")
GRADEBOOK = Fields("Gradebook", "anchorline.files.lms.gradebook:GradebookOptions")


_METAVARS = {"array": "A,B,...", "object": "JSON", "string": "TEXT"}


class FieldOption(click.Option):
    def __init__(self, argument: str, field: Option) -> None:
        self.argument, self.field = argument, field
        flag = "--" + "-".join(field.path).replace("_", "-")
        name, text = "__".join((argument, *field.path)), field.help.replace("`", "'")
        if field.shown_default:
            text += f"  [default: {field.shown_default}]"
        if field.kinds == ("boolean",):
            flags = flag if field.default is False else f"{flag}/--no-{flag[2:]}"
            super().__init__([flags, name], is_flag=True, default=None, help=text)
            return
        kinds = (_METAVARS.get(kind, kind.upper()) for kind in field.kinds)
        super().__init__(
            [flag, name],
            type=field.parse,
            metavar="|".join([*field.words, *kinds]),
            required=field.required,
            help=text,
        )


class ModelCommand(click.Command):
    """Passes its callback one validated model for each entry of `models`."""

    def __init__(self, *args: Any, models: Mapping[str, Fields], **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.models = models

    @cached_property
    def field_options(self) -> list[FieldOption]:
        return [
            FieldOption(argument, field)
            for argument, fields in self.models.items()
            for field in options_of(fields.model)
        ]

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
        values = {option: ctx.params.pop(str(option.name)) for option in self.field_options}
        for argument, fields in self.models.items():
            given = {o: v for o, v in values.items() if o.argument == argument and v is not None}
            ctx.params[argument] = _validated(fields.model, given, ctx)
        return super().invoke(ctx)


def _validated(
    model: type[BaseModel], given: dict[FieldOption, Any], ctx: click.Context
) -> BaseModel:
    try:
        return model.model_validate(nested((option.field, v) for option, v in given.items()))
    except ValidationError as error:
        lines = []
        for fault in error.errors():
            at = [o.opts[0] for o in given if fault["loc"][: len(o.field.path)] == o.field.path]
            lines.append(": ".join([*at, fault["msg"].removeprefix("Value error, ")]))
        raise click.UsageError("\n".join(lines), ctx) from None
