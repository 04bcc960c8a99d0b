"""Ready-made studies. The same seed and sizes give the same study."""

from collections.abc import Mapping, Sequence
from itertools import cycle

import numpy as np

from anchorline.bank.document import Bank, Block, Booklet
from anchorline.bank.items import Item
from anchorline.bank.scales import Scale
from anchorline.irt.arrays import Floats, Indices
from anchorline.irt.item import ModelName
from anchorline.irt.simulate import skewed_abilities
from anchorline.simulation.items import draw_item, with_anchors, with_drift
from anchorline.simulation.sitting import SimulatedStudy, sit

# The field study of Yamamoto and Kirsch (2002): each booklet's blocks and its planned cases.
TOWES_BOOKLETS = (
    ("A1 IALS1 B2 IALS2", 200),
    ("B3 IALS3 C1 IALS4", 200),
    ("C2 IALS5 D3 IALS6", 200),
    ("D1 IALS7 A2 IALS1", 200),
    ("A3 IALS2 B1 IALS3", 200),
    ("B2 IALS4 C3 IALS5", 200),
    ("C1 IALS6 D2 IALS7", 200),
    ("D3 IALS1 A1 IALS2", 200),
    ("A2 B1 C3", 150),
    ("B2 C1 D3", 150),
    ("C2 D1 A3", 150),
    ("D2 A1 B3", 150),
    ("A3 B3 C3", 150),
    ("C2 D2 A2", 150),
    ("D1 B1 C1", 150),
)
# The anchors are the report's. The populations (mean and SD of θ) are made up.
TOWES_ANCHORS = {"prose": 33, "document": 32, "quantitative": 31}
TOWES_POPULATIONS = {"prose": (0.3, 1.05), "document": (0.8, 1.1), "quantitative": (0.2, 0.95)}

ABILITY = Scale(id="ability", D=1, slope=100, intercept=500)


def towes(
    seed: int,
    persons: int = 2689,
    *,
    new_items: int = 305,
    drifted: int = 0,
    drift: float = 0.6,
    ended_early: float = 0.1,
    omitted: float = 0.05,
) -> SimulatedStudy:
    """The TOWES design: 15 booklets, with new items and 107 IALS items on three scales.

    `drifted` anchors, chosen at random, are in truth harder by `drift` than the bank says.
    """
    rng = np.random.default_rng(seed)
    scales = [Scale.model_validate({"id": s, "preset": f"ials-{s}"}) for s in TOWES_ANCHORS]
    new_blocks = [letter + number for letter in "ABCD" for number in "123"]
    items: list[Item] = []
    blocks: list[Block] = []
    for names, count in (new_blocks, new_items), ([f"IALS{n}" for n in range(1, 8)], 107):
        turns = cycle(scales)
        for name, positions in zip(names, np.array_split(range(count), len(names)), strict=True):
            held = [
                draw_item(f"{name}_{p:02}", scale, "2pl", rng, TOWES_POPULATIONS[scale.id][0] - 0.4)
                for p, scale in zip(range(1, len(positions) + 1), turns, strict=False)
            ]
            items += held
            blocks.append(Block(id=name, items=[item.id for item in held]))
    booklets = [
        Booklet(id=str(number), blocks=held.split())
        for number, (held, _) in enumerate(TOWES_BOOKLETS, 1)
    ]
    full = Bank(
        id="towes",
        title="The TOWES field study (simulated)",
        scales=scales,
        items=items,
        blocks=blocks,
        booklets=booklets,
        blanks="block",
    )
    anchors: list[str] = []
    for name, count in TOWES_ANCHORS.items():
        ials = [item.id for item in items[new_items:] if item.scale == name]
        anchors += rng.choice(ials, count, replace=False).tolist()
    common = skewed_abilities(persons, 0, np.sqrt(0.85), rng)
    theta = {
        name: mean + sd * (common + rng.normal(0, np.sqrt(0.15), persons))
        for name, (mean, sd) in TOWES_POPULATIONS.items()
    }
    booklet = _deal(persons, [cases for _, cases in TOWES_BOOKLETS], rng)
    return _study(full, anchors, theta, booklet, rng, drifted, drift, ended_early, omitted)


def national(
    seed: int,
    persons: int = 100_000,
    *,
    items: int = 300,
    blocks: int = 20,
    models: Sequence[ModelName] = ("2pl",),
    drifted: int = 0,
    drift: float = 0.6,
    ended_early: float = 0.1,
    omitted: float = 0.0,
) -> SimulatedStudy:
    """A large survey: as many booklets as blocks, four blocks in each, every fourth item an anchor.

    The items take the `models` in turn.
    """
    if not 8 <= blocks <= items:
        raise ValueError("the national design needs at least eight blocks, and an item for each")
    rng = np.random.default_rng(seed)
    drawn = _draw_items(items, models, rng)
    parts = np.array_split([item.id for item in drawn], blocks)
    full = Bank(
        id="national",
        scales=[ABILITY],
        items=drawn,
        blocks=[Block(id=f"B{b}", items=part.tolist()) for b, part in enumerate(parts, 1)],
        booklets=[
            Booklet(id=str(b + 1), blocks=[f"B{(b + gap) % blocks + 1}" for gap in (0, 1, 3, 7)])
            for b in range(blocks)
        ],
        blanks="block",
    )
    anchors = [item.id for item in drawn[::4]]
    theta = {ABILITY.id: skewed_abilities(persons, 0.4, 1.15, rng)}
    booklet = _deal(persons, [1] * blocks, rng)
    return _study(full, anchors, theta, booklet, rng, drifted, drift, ended_early, omitted)


def dense(
    seed: int, persons: int = 50_000, *, items: int = 100, models: Sequence[ModelName] = ("2pl",)
) -> SimulatedStudy:
    """One test that everyone completes, with no anchors. The items take the `models` in turn."""
    rng = np.random.default_rng(seed)
    full = Bank(id="dense", scales=[ABILITY], items=_draw_items(items, models, rng), blanks="wrong")
    theta = {ABILITY.id: skewed_abilities(persons, 0.3, 1.0, rng)}
    return _study(full, [], theta, np.zeros(persons, np.intp), rng)


def pcm(seed: int, persons: int = 500, *, items: int = 10, categories: int = 4) -> SimulatedStudy:
    """Partial credit items that everyone completes, with a normal population and no anchors."""
    rng = np.random.default_rng(seed)
    drawn = _draw_items(items, ["pcm"], rng, categories)
    full = Bank(id="pcm", scales=[ABILITY], items=drawn, blanks="wrong")
    theta = {ABILITY.id: rng.normal(0, 1.2, persons)}
    return _study(full, [], theta, np.zeros(persons, np.intp), rng)


def two_forms(seed: int, persons: int = 1500) -> SimulatedStudy:
    """A new form of 30 items that shares 12 with an old form of 30. One of those has leaked.

    The bank holds the old form's parameters, and everyone takes the new form.
    """
    rng = np.random.default_rng(seed)
    levels = [
        {"name": "basic"},
        {"name": "proficient", "from": 475},
        {"name": "advanced", "from": 600},
    ]
    scale = Scale.model_validate(
        ABILITY.model_dump() | {"id": "reading", "range": [0, 1000], "levels": levels}
    )
    blocks = {
        name: [draw_item(f"{name}{j + 1:02}", scale, "2pl", rng) for j in range(count)]
        for name, count in {"old": 18, "link": 12, "new": 18}.items()
    }
    full = Bank(
        id="reading",
        title="Two forms of a reading test (simulated)",
        scales=[scale],
        items=[item for items in blocks.values() for item in items],
        blocks=[Block(id=name, items=[i.id for i in items]) for name, items in blocks.items()],
        booklets=[Booklet(id=form, blocks=[form, "link"]) for form in ("old", "new")],
        blanks="wrong",
    )
    leaked = max(blocks["link"], key=lambda item: item.b or 0).id
    truth = with_drift(full, [leaked], -0.8)
    theta = {scale.id: skewed_abilities(persons, 0.3, 1.1, rng)}
    responses = sit(truth, theta, np.ones(persons, np.intp), rng, omitted=0.05)
    bank = with_anchors(full, [item.id for item in blocks["old"] + blocks["link"]])
    return SimulatedStudy(bank, truth, theta, responses, (leaked,))


def _draw_items(
    count: int, models: Sequence[ModelName], rng: np.random.Generator, categories: int = 4
) -> list[Item]:
    return [
        draw_item(f"i{j + 1:03}", ABILITY, models[j % len(models)], rng, categories=categories)
        for j in range(count)
    ]


def _deal(persons: int, shares: Sequence[int], rng: np.random.Generator) -> Indices:
    """A booklet for each person at random, in the given proportions."""
    ends = np.cumsum(shares) / sum(shares)
    return rng.permutation(np.searchsorted(ends, (np.arange(persons) + 0.5) / persons))


def _study(
    full: Bank,
    anchors: list[str],
    theta: Mapping[str, Floats],
    booklet: Indices,
    rng: np.random.Generator,
    drifted: int = 0,
    drift: float = 0.0,
    ended_early: float = 0.0,
    omitted: float = 0.0,
) -> SimulatedStudy:
    moved = sorted(anchors[j] for j in rng.permutation(len(anchors))[:drifted])
    truth = with_drift(full, moved, drift)
    responses = sit(truth, theta, booklet, rng, ended_early, omitted)
    return SimulatedStudy(with_anchors(full, set(anchors)), truth, theta, responses, tuple(moved))
