"""The parts of a platform's answers that are used. Platforms add fields freely."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, TypeAdapter, ValidationError

from anchorline.errors import AnchorlineError
from anchorline.lms.registration import Url
from anchorline.schema import Name


class Message(BaseModel):
    # Moodle writes some ids as numbers.
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class Token(Message):
    access_token: Annotated[str, StringConstraints(pattern=r"^[!-~]+$"), Field(repr=False)]
    expires_in: float = 3600
    scope: str | None = None


class LineItem(Message):
    id: Url
    resource_id: Annotated[str | None, Field(alias="resourceId")] = None


class Result(Message):
    user_id: Annotated[str, Field(alias="userId")]
    score: Annotated[float | None, Field(alias="resultScore")] = None
    maximum: Annotated[float | None, Field(alias="resultMaximum")] = None


class Member(Message):
    user_id: Name
    email: str | None = None
    sourced_id: Annotated[str | None, Field(alias="lis_person_sourcedid")] = None
    status: str | None = None
    roles: list[str] = Field(default_factory=list)


class Membership(Message):
    members: list[Member]


def parse[T](kind: type[T], body: bytes, what: str) -> T:
    try:
        return TypeAdapter(kind).validate_json(body)
    except ValidationError:
        detail = f"The platform's {what} is not what LTI describes. Check the registered address."
        raise AnchorlineError("invalid_answer", detail) from None
