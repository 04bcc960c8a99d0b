"""What a caller says about the tables of a bank."""

from typing import Annotated, Literal

from pydantic import Field

from anchorline.bank.document import BankId, BlankRule
from anchorline.files.options import Headings
from anchorline.irt.item import ModelName
from anchorline.schema import Document, Name, Text

Form = Literal["ab", "slope_intercept", "b_plus_d", "b_minus_d", "flexmirt", "winsteps"]
Metric = Annotated[float, Field(ge=0.1, le=10)]


class BankOptions(Document):
    id: BankId | None = None
    """The bank's id, unless the files state it."""
    title: Text | None = None
    blanks: BlankRule | None = None
    """The rule for an unanswered item, unless the files or a preset state it."""
    form: Form | None = None
    """How the parameters are written, needed whenever there are any: `ab` (slope and difficulty),
    `slope_intercept` (R mirt), `b_plus_d` (location plus step offsets, as in PISA), `b_minus_d`
    (as in TIMSS), or the file of `flexmirt` or `winsteps`."""
    D: Metric | None = None
    """The D in which the parameters are written. Needed whenever there are any."""
    scale: Name | None = None
    """The scale of items whose row names none."""
    scale_D: Metric | None = None
    """The D of scales that no table describes; by default `D`. Parameters are converted to it."""
    preset: Literal["ials-prose", "ials-document", "ials-quantitative"] | None = None
    """The preset of scales that no table describes."""
    model: ModelName | None = None
    """The model of items whose row names none, adapted to each item's number of categories."""
    columns: Headings = Field(default_factory=list)
    """Headings of the item table, as in `id:item_name,a:a_x`. `key:` reads no key column."""
    choices: Headings = Field(default_factory=list)
    """Every answer of a choice item, as in `A,B,C,D`, for keys that give only the right one."""
    choice_codes: Headings = Field(default_factory=list)
    """How response files write each of the `choices`, as in `1,2,3,4`."""
    open_key: Text | None = None
    """The key of items that have none, as in `70..79=0; 10..19=1; 20..29=2`."""
    design: Literal["matrix", "lists"] | None = None
    """The layout of the booklet table, where it could be either."""
    sheet: Name | None = None
    """The sheet that holds the items, in a workbook with several and none named `items`."""
    encoding: Name | None = None
    """The encoding of text that is neither Unicode nor Windows-1252, such as `cp1251`."""
