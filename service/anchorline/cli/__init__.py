"""The `anchorline` command. Its modules import the product lazily, to start fast."""

import atexit
import gc

import click

from anchorline.cli import (
    banks,
    calibrate,
    calibrations,
    datasets,
    demo,
    keys,
    score,
    server,
    simulate,
)
from anchorline.cli.failure import MainGroup

COMMANDS = [
    banks.banks,
    calibrate.calibrate,
    calibrations.calibrations,
    calibrations.publish,
    calibrations.report,
    datasets.datasets,
    datasets.gradebook,
    datasets.upload,
    demo.demo,
    keys.audit,
    keys.keys,
    score.score,
    simulate.simulate,
    *server.COMMANDS,
]


@click.group(
    cls=MainGroup,
    commands=COMMANDS,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="anchorline")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Item response theory: item banks, anchored calibration and scoring.

    To see it work, run 'anchorline demo'. 'calibrate', 'score' and 'simulate' need no server.
    """
    # Most of a command's objects come from imports, and last. Walking them again and again, and
    # once more at the exit, would take a tenth of its time.
    if ctx.invoked_subcommand != "serve":
        gc.set_threshold(100_000)
    atexit.register(gc.freeze)
