"""Answer keys as item tables give them."""

import re

from anchorline.bank.items import MAX_ANSWERS, plain
from anchorline.errors import Invalid, quoted
from anchorline.files.banks.cells import read_pairs, read_whole
from anchorline.files.banks.options import BankOptions

_RANGE = re.compile(r"([0-9]{1,9})\.\.([0-9]{1,9})")


class KeyReader:
    def __init__(self, options: BankOptions) -> None:
        codes = options.choice_codes or options.choices
        if not len(options.choices) == len(codes) == len(set(codes)):
            detail = "Give each of the 'choices' once, with one of the 'choice_codes' for each."
            raise Invalid("invalid_option", detail)
        self._codes = dict(zip(map(plain, options.choices), codes, strict=True))
        try:
            self._open = self.read(options.open_key, 1) if options.open_key else {}
        except ValueError as error:
            raise Invalid("invalid_option", f"The option 'open_key': {error}.") from None

    def read(self, cell: str, max_score: int) -> dict[str, int]:
        """`A=0; B=1` or a JSON object, or the right answers alone, as in `B` or `B; D`."""
        pairs = read_pairs(cell)
        if all(score is None for score in pairs.values()):
            return self._of_choices(list(pairs), max_score)
        key: dict[str, int] = {}
        for name, score in pairs.items():
            if score is None:
                raise ValueError(f"the answer {quoted([name])} has no score")
            for answer in [name] if cell.startswith("{") else _expanded(name):
                if answer in key or len(key) >= MAX_ANSWERS:
                    raise ValueError(f"it lists an answer twice, or more than {MAX_ANSWERS}")
                key[answer] = read_whole(str(score))
        return key

    def open_key(self, max_score: int | None) -> dict[str, int] | None:
        """The key of an item that has none: the answers of `open_key` that it can take."""
        pairs = self._open.items()
        return {a: score for a, score in pairs if not max_score or score <= max_score} or None

    def _of_choices(self, right: list[str], max_score: int) -> dict[str, int]:
        if not self._codes:
            raise ValueError(
                "the key gives only the right answer. List every answer with the option "
                "'choices', as in choices=A,B,C,D, or write the key as 'A=0; B=1; C=0'"
            )
        wanted = {plain(answer) for answer in right}
        if not wanted or not wanted <= self._codes.keys():
            raise ValueError(f"the key {quoted(right)} is not among the 'choices'")
        return {code: max_score * (choice in wanted) for choice, code in self._codes.items()}


def _expanded(name: str) -> list[str]:
    if not (span := _RANGE.fullmatch(name)):
        return [name]
    codes = range(int(span[1]), int(span[2]) + 1)
    if not 0 < len(codes) <= MAX_ANSWERS:
        raise ValueError(f"the range {name} must rise, and hold at most {MAX_ANSWERS} answers")
    return [str(code) for code in codes]
