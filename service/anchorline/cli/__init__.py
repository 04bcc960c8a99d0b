"""The `anchorline` command. Its modules import the product only inside commands, to start fast."""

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
def main() -> None:
    """Item response theory: item banks, anchored calibration and scoring.

    To see it work, run 'anchorline demo'. 'calibrate', 'score' and 'simulate' need no server.
    """
