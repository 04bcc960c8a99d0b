"""The `anchorline` command. Its modules import the product only inside commands, to start fast."""

import click

from anchorline.cli import server


@click.group(commands=[*server.COMMANDS])
@click.version_option(package_name="anchorline")
def main() -> None:
    """Item response theory: item banks, anchored calibration and scoring."""
