"""Small banks and datasets for calibrations that need no service."""

import numpy as np
import polars as pl

from anchorline.bank.blanks import BLANK
from anchorline.bank.document import Bank
from anchorline.calibration.options import CalibrationOptions
from anchorline.calibration.run import calibrate, prepare
from anchorline.irt.simulate import draw_scores
from anchorline.responses.raw import Responses


def make_bank(items, D=1.0, **fields):
    """A bank with the one scale `s`. By default items are 2PL, and named i0, i1, …"""
    items = [{"id": f"i{j}", "scale": "s", "model": "2pl"} | item for j, item in enumerate(items)]
    return Bank(
        **{"id": "bank", "scales": [{"id": "s", "D": D}], "blanks": "ignore"} | fields, items=items
    )


def random_parameters(count, rng, centre=0.0):
    return [{"a": rng.uniform(0.9, 2), "b": rng.normal(centre, 0.8)} for _ in range(count)]


def draw(bank, theta, rng):
    return draw_scores([item.item_model(bank.scales[0].D) for item in bank.items], theta, rng)


def make_responses(bank, codes, booklets=None, **columns):
    """`codes` holds a score for each item of the bank, or −1 for a blank."""
    codes = np.where(np.asarray(codes) == -1, BLANK, codes).astype(np.int8)
    return Responses(
        persons=pl.Series([f"p{i}" for i in range(len(codes))]),
        booklets=pl.Series([None] * len(codes) if booklets is None else booklets).cast(pl.String),
        items=tuple(item.id for item in bank.items),
        codes=codes,
        answers=tuple(tuple(map(str, range(item.max_score + 1))) for item in bank.items),
        columns=pl.DataFrame(columns).cast(pl.String),
        scored=True,
    )


def run(bank, *datasets, **options):
    return calibrate(prepare(bank, datasets, CalibrationOptions(**options))).result


def codes_of(result, blocking=True):
    return {finding.code for finding in result.findings if finding.blocks_publishing == blocking}
