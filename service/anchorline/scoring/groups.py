"""Which parameters a person's group gets."""

from anchorline.bank.document import Bank
from anchorline.bank.items import plain
from anchorline.errors import Fault, Invalid, quoted


class Groups:
    """Numbers the groups that have parameters of their own from 1; 0 is the common parameters."""

    def __init__(self, bank: Bank) -> None:
        own = sorted({name for item in bank.items for name in item.groups or ()})
        self.names: tuple[str | None, ...] = (None, *own)
        self._known = [*own, *sorted(set(bank.groups) - set(own))]
        self._index = {name: g for g, name in enumerate(own, 1)}
        self._plain_index = dict.fromkeys(map(plain, bank.groups), 0)
        self._plain_index |= {plain(name): self._index[name] for name in reversed(own)}

    def find(self, name: str | None) -> int:
        """A group's number. A misspelt name is refused wherever it could change a score."""
        if name is None or len(self.names) == 1:
            return 0
        number = self._index.get(name, self._plain_index.get(plain(name)))
        if number is not None:
            return number
        detail = (
            f"Group {quoted([name])} is not one of the bank's: {quoted(self._known, 30)}. For the "
            "common parameters, leave 'group' out or list the name in the bank's 'groups'."
        )
        raise Invalid.of([Fault("unknown_group", detail)])
