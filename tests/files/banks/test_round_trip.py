import pytest
from hypothesis import given
from hypothesis import strategies as st

from anchorline.bank.document import Bank, Block, Booklet
from anchorline.bank.items import PARAMETERS, Item
from anchorline.bank.scales import PRESETS, Scale
from anchorline.files.banks import BankOptions, bank_tables, read_bank, write_workbook
from anchorline.files.output import to_csv

AWKWARD = ["NA", ".", "-", "1", "1.0", "007", "=1+1", "'=x", '"q"', "a;b", "a=b", "1..3", "{x"]
AWKWARD += [
    "A",
    "a",
    "é",
    "日本",
    "a,b",
    "_x0041_",
    "_x0041_x0042_",
    "id",
    "block",
    "TRUE",
    "1e5",
    "Total",
    "group",
    "item id",
]
names = st.sampled_from(AWKWARD) | st.text(
    st.characters(exclude_categories=["C", "Z"]), min_size=1, max_size=6
)
texts = st.none() | names | st.text(st.characters(exclude_categories=["Cs"], min_codepoint=1))
locations = st.floats(-6, 6) | st.sampled_from([0.0, 0.5, -1.25])


def some(values, least=0, most=3):
    return st.lists(values, min_size=least, max_size=most, unique=True)


@st.composite
def scales(draw, name):
    scale = {"id": name, "preset": draw(st.none() | st.sampled_from(list(PRESETS)))}
    levels = draw(some(names))
    starts = [draw(st.none() | st.just(-3.5)), 0.1 + 0.2, 226]
    optional = {
        "slope": st.floats(0.1, 100),
        "intercept": st.floats(-500, 500),
        "range": st.sampled_from([None, (-4, 1 / 3), (0, 500)]),
        "levels": st.just([{"name": n, "from": s} for n, s in zip(levels, starts, strict=False)]),
        "prior": st.fixed_dictionaries({"mean": locations, "sd": st.floats(0.1, 3)}),
        "method": st.sampled_from(["eap", "map", "wle", "ml"]),
        "response_probability": st.floats(0.1, 0.9),
    }
    assert {*scale, *optional, "D"} == set(Scale.model_fields)
    return scale | draw(st.fixed_dictionaries({"D": st.floats(0.5, 2)}, optional=optional))


@st.composite
def items(draw, name, scale_names):
    model = draw(st.sampled_from(list(PARAMETERS)))
    top = 1 if "b" in PARAMETERS[model] else draw(st.integers(1, 4))
    steps = st.lists(locations, min_size=top, max_size=top, unique=model == "grm")
    values = {
        "a": st.floats(0.1, 3),
        "b": locations,
        "c": st.floats(0, 0.5),
        "thresholds": some(st.integers(-9, 9), top, top).map(sorted) if model == "grm" else steps,
    }
    parameters = st.fixed_dictionaries({field: values[field] for field in PARAMETERS[model]})
    own = draw(st.just({}) | parameters)
    groups = st.none() | st.dictionaries(names, parameters, min_size=1, max_size=2)
    item = {
        "id": name,
        "scale": draw(st.sampled_from(scale_names)),
        "model": model,
        "max_score": top,
        "key": draw(st.none() | st.dictionaries(names, st.integers(0, top), min_size=1)),
        "use": draw(st.sampled_from(["operational", "pretest", "retired"])),
        "groups": draw(groups) if own else None,
        "label": draw(texts),
    }
    assert {*item, *values} == set(Item.model_fields)
    return item | own


@st.composite
def banks(draw):
    scale_names, item_names = draw(some(names, 1)), draw(some(names, 1, 5))
    members = some(st.sampled_from(item_names), 1)
    blocks = [Block(id=name, items=draw(members)) for name in draw(some(names))]
    booklets = []
    for name in draw(some(names)):
        held = {"items": draw(members)}
        if blocks and draw(st.booleans()):
            chosen = draw(some(st.sampled_from(range(len(blocks))), 1))
            inside = [item for b in chosen for item in blocks[b].items]
            chosen = chosen if len(set(inside)) == len(inside) else chosen[:1]
            held = {"blocks": [blocks[b].id for b in chosen]}
        booklets.append(Booklet(id=name, ordered=draw(st.booleans()), **held))
    bank = {
        "id": draw(st.sampled_from(["bank", "NA", "1.0", "007"])),
        "title": draw(texts),
        "scales": [draw(scales(name)) for name in scale_names],
        "items": [draw(items(name, scale_names)) for name in item_names],
        "blocks": blocks,
        "booklets": booklets,
        "groups": draw(some(names)),
        "blanks": draw(st.sampled_from(["block", "booklet", "wrong", "ignore"])),
        "incomplete_share": draw(st.floats(0, 1)),
    }
    assert set(bank) == set(Bank.model_fields)
    return Bank.model_validate(bank)


def as_csv_files(bank):
    return {name: to_csv(frame) for name, frame in bank_tables(bank).items()}


@pytest.mark.parametrize("export", [as_csv_files, write_workbook])
@given(bank=banks())
def test_export_then_import_gives_the_same_bank(export, bank):
    files = export(bank)
    assert read_bank(files, BankOptions()).bank.model_dump() == bank.model_dump()
    assert read_bank(files, BankOptions(), base=bank).bank.model_dump() == bank.model_dump()


@pytest.mark.parametrize("export", [as_csv_files, write_workbook])
def test_awkward_names_survive_in_every_place(export):
    bank = Bank(
        id="bank",
        scales=[{"id": name, "D": 1, "levels": [{"name": name}]} for name in AWKWARD],
        items=[
            {"id": name, "scale": name, "model": "2pl", "key": {name: 1}, "label": name}
            for name in AWKWARD
        ],
        blocks=[{"id": name, "items": [name]} for name in AWKWARD],
        booklets=[{"id": name, "blocks": [name]} for name in AWKWARD],
        groups=AWKWARD,
        blanks="wrong",
    )
    assert read_bank(export(bank), BankOptions()).bank.model_dump() == bank.model_dump()
