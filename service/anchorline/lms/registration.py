"""What an admin says about a platform."""

from typing import Annotated
from urllib.parse import quote

from pydantic import Field, StringConstraints

from anchorline.bank.document import BankId
from anchorline.errors import Invalid
from anchorline.lms.addresses import Networks, check_registered, parse_url
from anchorline.schema import Document, Name

Url = Annotated[str, StringConstraints(max_length=2000, pattern=r"^[^\s\x00-\x1f\x7f]+$")]
CourseId = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9][A-Za-z0-9._:+~-]{0,199}$")]
Banks = Annotated[list[BankId], Field(min_length=1, max_length=1000)]


class Registration(Document):
    name: Name
    client_id: Name
    """The id that the platform gave this tool."""
    token_url: Url
    audience: Url | None = None
    """The `aud` of token requests, where it is not the token URL."""
    lineitems_url: Url
    """A course's gradebook columns, with `{course}` in place of the course's id."""
    memberships_url: Url
    """A course's roster, with `{course}` in place of the course's id."""
    banks: Banks | None = None
    """The banks whose grades may be sent there. By default, all."""

    @property
    def is_canvas(self) -> bool:
        return "/api/lti/courses/{course}/line_items" in self.lineitems_url

    def check(self, allowed: Networks) -> None:
        for name in ("token_url", "lineitems_url", "memberships_url"):
            try:
                _check_address(getattr(self, name), name != "token_url", allowed)
            except Invalid as error:
                raise Invalid(error.code, f"{name}: {error.detail}") from None


def for_course(template: str, course: str) -> str:
    return template.replace("{course}", quote(course, safe=":+"))


def _check_address(url: str, by_course: bool, allowed: Networks) -> None:
    one, other = for_course(url, "1"), for_course(url, "2")
    check_registered(one, allowed)
    if (one != other) != by_course or parse_url(one).netloc != parse_url(other).netloc:
        detail = "{course} belongs in the path or query of lineitems_url and memberships_url."
        raise Invalid("invalid_address", detail)
