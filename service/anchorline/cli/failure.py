"""How a refusal ends a command: a message that names the cause, and an exit code."""

from typing import Any

import click

from anchorline.cli.terminal import print_json, wants_json, warn
from anchorline.errors import AnchorlineError

FAILED, INVALID, NOT_FOUND, REFUSED, DENIED, UNAVAILABLE = 1, 3, 4, 5, 6, 7

_BY_STATUS = {
    400: INVALID,
    401: DENIED,
    403: DENIED,
    404: NOT_FOUND,
    409: REFUSED,
    413: INVALID,
    415: INVALID,
    422: INVALID,
    503: UNAVAILABLE,
}


class MainGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except AnchorlineError as error:
            _explain(error)
            ctx.exit(_BY_STATUS.get(error.status, FAILED))
        except click.UsageError as error:
            if wants_json():
                print_json({"error": {"code": "usage", "detail": error.format_message()}})
            raise
        except BrokenPipeError:
            raise
        except OSError as error:
            _explain(AnchorlineError("system_error", str(error)))
            ctx.exit(FAILED)


def _explain(error: AnchorlineError) -> None:
    if wants_json():
        print_json({"error": error.as_dict()})
    if len(error.faults) < 2:
        warn(f"Error: {error.detail} [{error.code}]")
        return
    for fault in error.faults:
        places = [
            f"{name} {value}"
            for name, value in fault.as_dict().items()
            if name in ("row", "column", "person") and str(value) not in fault.detail
        ]
        warn(f"Error: {', '.join(places) + ': ' if places else ''}{fault.detail} [{fault.code}]")
