import numpy as np
import pytest

from anchorline.irt.tiles import make_tiles


@pytest.mark.parametrize(
    ("persons", "items", "share"),
    [
        (1, 1, 1),
        (5000, 70, 1),
        (5000, 70, 0.99999),
        (3000, 40, 0.5),
        (3000, 170, 0.01),
        (900, 700, 0.02),
        (21_000, 30, 0.5),
        (45_000, 16, 0.5),
    ],
)
def test_tiles_hold_every_response_once(persons, items, share):
    rng = np.random.default_rng(persons)
    codes = rng.integers(0, 3, (persons, items), np.int8)
    codes[rng.random(codes.shape) > share] = -1
    scores, given = np.zeros((2, persons, items))
    for tile in make_tiles(codes):
        cells, identity = np.ix_(tile.persons, tile.items), np.eye(len(tile.items))
        scores[cells] += tile.scores() @ identity
        given[cells] += (tile.given @ identity)[tile.form]
    assert (given == (codes >= 0)).all()
    assert (scores == np.maximum(codes, 0)).all()
