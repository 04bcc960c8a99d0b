"""Passback to lti1p3platform, a platform side that others wrote.

The library checks the assertion against our key set, issues and checks tokens, and handles each
service's requests. It leaves routing and storage to its host, which this file is.
"""

from functools import partial
from types import SimpleNamespace

import pytest
from cryptography.hazmat.primitives import serialization
from lti1p3platform.ltiplatform import LTI1P3PlatformConfAbstract
from lti1p3platform.membership import Context
from lti1p3platform.registration import Registration
from lti1p3platform.score import UpdateScoreStatus
from lti1p3platform.service_connector import AssignmentsGradesService, NamesRoleProvisioningService

from anchorline.lms.keys import generate_pair
from tests.support.passback import expected_gradebook, pass_back, registered
from tests.support.platforms import LEARNER, reply


def whole(content):
    return {"content": content, "has_next": False}


class Configuration(LTI1P3PlatformConfAbstract):
    def init_platform_config(self, key_set):
        private, _ = generate_pair()
        public = serialization.load_pem_private_key(private.encode(), None).public_key()
        pem = public.public_bytes(
            serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
        )
        self._registration = Registration().set_iss("https://lms.example").set_client_id("tool-7")
        self._registration.set_platform_private_key(private).set_platform_public_key(pem.decode())
        self._registration.set_tool_key_set(key_set)

    def get_registration_by_params(self):
        return self._registration


class Names(NamesRoleProvisioningService):
    def get_member_data_page(self):
        return whole(self.host.members)

    def get_context_by_id(self):
        return Context("42", "MATH", "Mathematics")


class Grades(AssignmentsGradesService):
    find_lineitem = update_lineitem = delete_lineitem = None

    def find_lineitems(self, resource_id):
        return whole([item for item in self.host.columns if item["resourceId"] == resource_id])

    def create_lineitem(self, creation_data):
        self.host.columns.append(creation_data | {"id": f"{self.ags.lineitems_url}/1"})
        return self.host.columns[-1]

    def update_score(self, line_item_id, score):
        held = self.host.scores.setdefault(score["userId"], score)
        if held is not score:
            return UpdateScoreStatus.OLD_TIMESTAMP
        return UpdateScoreStatus.CREATED

    def get_results(self, line_item_id):
        return whole(
            [
                {"userId": user, "resultScore": s["scoreGiven"], "resultMaximum": s["scoreMaximum"]}
                for user, s in self.host.scores.items()
            ]
        )


class Host:
    def __init__(self, key_set):
        self.key_set, self.configuration = key_set, None
        self.members, self.columns, self.scores = [], [], {}

    def enrol(self, email):
        self.members.append({"user_id": f"user {email}", "email": email, "roles": [LEARNER]})

    def registration(self):
        urls = {"token": "token", "lineitems": "{course}/items", "memberships": "{course}/members"}
        named = {f"{name}_url": f"{self.url}/{path}" for name, path in urls.items()}
        return {"name": "lti1p3platform", "client_id": "tool-7"} | named

    def __call__(self, request):
        self.configuration = self.configuration or Configuration(key_set=self.key_set())
        if request.path == "/token":
            return reply(self.configuration.get_access_token(request.form.to_dict()))
        seen = SimpleNamespace(
            method=request.method,
            headers=request.headers,
            get_data=request.args.to_dict(),
            json=request.get_json(silent=True),
        )
        names = Names(seen, self.configuration, f"{self.url}/42/members")
        grades = Grades(seen, self.configuration, f"{self.url}/42/items")
        names.host = grades.host = self
        handler = {
            ("GET", "/42/members"): names.handle_get_members,
            ("GET", "/42/items"): grades.handle_get_lineitems,
            ("POST", "/42/items"): grades.handle_create_lineitem,
            ("POST", "/42/items/1/scores"): partial(grades.handle_update_score, "1"),
            ("GET", "/42/items/1/results"): partial(grades.handle_get_results, "1"),
        }[request.method, request.path]
        answer = grades.handle_resp(handler)
        # Lists are unwrapped as the library's own Django adapter does.
        return reply(answer.result and answer.result.get("content", answer.result), answer.code)


@pytest.mark.filterwarnings("ignore:Passing a key that is not:DeprecationWarning:lti1p3platform")
def test_passback_to_lti1p3platform(http):
    with registered(http, Host) as host:
        delivery = pass_back(http, host)
        assert (delivery["status"], delivery["outcomes"]) == ("succeeded", {"delivered": 6})
        held = {user.split()[1]: score["scoreGiven"] for user, score in host.scores.items()}
        assert held == expected_gradebook(http)

        # This host answers 409 to every second score, so these are confirmed from its results.
        assert pass_back(http, host)["outcomes"] == {"delivered": 6}
        assert len(host.columns) == 1
