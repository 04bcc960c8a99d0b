"""What a bank's parameters say about where, and how well, it measures."""

from anchorline.bank.layout import Layout
from anchorline.evidence.information import Information, scale_information
from anchorline.evidence.item_map import ItemMap, item_map
from anchorline.operations.access import Actor
from anchorline.operations.banks import get_bank
from anchorline.operations.context import Context
from anchorline.schema import Document


class BankItemMap(Document):
    bank: str
    version: int
    scales: dict[str, ItemMap]


class BankInformation(Document):
    bank: str
    version: int
    scales: dict[str, Information]


def get_item_map(
    context: Context, actor: Actor, bank_id: str, version: int | None, probability: float | None
) -> BankItemMap:
    bank, version = get_bank(context, actor, bank_id, version)
    maps = {scale.id: item_map(bank, scale, probability) for scale in bank.scales}
    return BankItemMap(bank=bank_id, version=version, scales=maps)


def get_information(
    context: Context, actor: Actor, bank_id: str, version: int | None
) -> BankInformation:
    bank, version = get_bank(context, actor, bank_id, version)
    layout = Layout(bank)
    curves = {scale.id: scale_information(bank, layout, scale) for scale in bank.scales}
    return BankInformation(bank=bank_id, version=version, scales=curves)
