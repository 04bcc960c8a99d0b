"""Who a dataset's person is on the platform. Only an exact and unique match counts."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Literal

from anchorline.errors import AnchorlineError
from anchorline.lms.messages import Member

RosterField = Literal["email", "sourced_id", "user_id"]
Unmatched = Literal["not_on_roster", "not_a_learner", "ambiguous"]


def comparable(identity: str, field: str) -> str:
    """Email addresses match in any case. Ids do not."""
    return identity.strip().lower() if field == "email" else identity.strip()


class Roster:
    def __init__(self, members: Iterable[Member], field: RosterField) -> None:
        self._field = field
        self._users: defaultdict[str, set[str]] = defaultdict(set)
        self._learners: set[str] = set()
        for member in members:
            if identity := getattr(member, field):
                self._users[comparable(identity, field)].add(member.user_id)
            if _is_active_learner(member):
                self._learners.add(member.user_id)
        if not self._users:
            raise AnchorlineError(
                "roster_hidden",
                f"The roster gives nobody's {field}. "
                "Let the platform share it with this tool, or choose another 'match_by'.",
            )

    def find(self, identity: str) -> Member | Unmatched:
        users = self._users.get(comparable(identity, self._field), set())
        if len(users) != 1:
            return "ambiguous" if users else "not_on_roster"
        (user,) = users
        return Member(user_id=user) if user in self._learners else "not_a_learner"


def _is_active_learner(member: Member) -> bool:
    """A role is a short name, or a URI that ends in one."""
    roles = {role.replace("#", "/").rpartition("/")[2] for role in member.roles}
    active = (member.status or "Active").lower() == "active"
    return active and (not roles or bool(roles & {"Learner", "Student"}))
