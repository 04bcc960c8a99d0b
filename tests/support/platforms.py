"""Fakes that answer as the LTI services of Moodle and Canvas do, going by their source."""

import json
import secrets
from datetime import datetime

import jwt
from werkzeug import Response
from werkzeug.exceptions import abort
from werkzeug.routing import Map, Rule

MEDIA = "application/vnd.ims."
LEARNER = "http://purl.imsglobal.org/vocab/lis/v2/membership#Learner"
COURSE = "42"


def reply(body, status=200, **headers):
    return Response(json.dumps(body), status, headers)


class FakePlatform:
    """`interfere(step, request)` may answer in the platform's place, or hold it up."""

    def __init__(self, key_set):
        self.key_set = key_set
        self.url = None
        self.members, self.columns, self.steps = [], [], []
        self.grades = {}  # By column and user id.
        self.accepted = []
        self.tokens, self.assertions, self.withheld_scopes = set(), set(), set()
        self.interfere = lambda step, request: None
        self.after_score = lambda: None
        column = self.lineitems.format(course=COURSE)
        self._routes = Map(
            [
                Rule(self.token_path, endpoint="token", methods=["POST"]),
                Rule(self.memberships.format(course=COURSE), endpoint="roster", methods=["GET"]),
                Rule(column, endpoint="find", methods=["GET"]),
                Rule(column, endpoint="create", methods=["POST"]),
                Rule(f"{column}{self.item % '<int:column>'}/scores", endpoint="score"),
                Rule(f"{column}{self.item % '<int:column>'}/results", endpoint="results"),
            ]
        )

    def registration(self):
        return {
            "name": type(self).__name__,
            "client_id": "tool-7",
            "token_url": self.url + self.token_path,
            "lineitems_url": self.url + self.lineitems + self.query,
            "memberships_url": self.url + self.memberships,
        }

    def enrol(self, email, **fields):
        user_id = self.user_id(len(self.members) + 1)
        member = {"user_id": user_id, "email": email, "status": "Active", "roles": [self.learner]}
        self.members.append(member | fields)

    def gradebook(self, column=-1):
        """The grades of a column by email address, in the column's own points."""
        number = self.columns[column]["number"]
        emails = {str(member["user_id"]): member["email"] for member in self.members}
        return {emails[user]: held[0] for (c, user), held in self.grades.items() if c == number}

    def __call__(self, request):
        step, arguments = self._routes.bind_to_environ(request.environ).match()
        self.steps.append(step)
        if (instead := self.interfere(step, request)) is not None:
            return instead
        self.admit(step, request)
        if step != "token" and request.authorization.token not in self.tokens:
            abort(401)
        return getattr(self, step)(request, **arguments)

    def token(self, request):
        form = request.form
        assert form["grant_type"] == "client_credentials"
        assert form["client_assertion_type"].endswith(":client-assertion-type:jwt-bearer")
        assertion = form["client_assertion"]
        try:
            key = jwt.PyJWKSet.from_dict(self.key_set())[
                jwt.get_unverified_header(assertion)["kid"]
            ]
            expected = {"audience": self.url + self.token_path, "issuer": "tool-7"}
            required = {"require": ["iat", "exp", "jti", "sub"]}
            claims = jwt.decode(assertion, key, ["RS256"], required, subject="tool-7", **expected)
        except jwt.PyJWTError:
            return reply({"error": "invalid_client"}, 400)
        assert claims["jti"] not in self.assertions
        self.assertions.add(claims["jti"])
        self.tokens.add(token := secrets.token_hex())
        scope = " ".join(set(form["scope"].split()) - self.withheld_scopes)
        return reply({"access_token": token, "expires_in": 3600, "scope": scope})

    def roster(self, request):
        assert request.headers["Accept"] == MEDIA + "lti-nrps.v2.membershipcontainer+json"
        members, link = self.page(request, self.members)
        return reply({"id": request.url, "members": members}, **link)

    def find(self, request):
        assert request.headers["Accept"] == MEDIA + "lis.v2.lineitemcontainer+json"
        return reply([c for c in self.columns if c["resourceId"] == request.args["resource_id"]])

    def create(self, request):
        assert request.content_type == MEDIA + "lis.v2.lineitem+json"
        number = self.steps.count("create")
        address = request.base_url + self.item % number + self.query
        self.columns.append(request.json | {"id": address, "number": number})
        return reply(self.columns[-1], 201)

    def score(self, request, column):
        assert request.content_type == MEDIA + "lis.v1.score+json"
        score = request.json
        assert (score["activityProgress"], score["gradingProgress"]) == ("Completed", "FullyGraded")
        user, moment = self.student(score["userId"]), datetime.fromisoformat(score["timestamp"])
        assert moment.tzinfo
        if (column, user) in self.grades:
            self.check_time(self.grades[column, user][1], moment)
        grade = score["scoreGiven"] / score["scoreMaximum"] * self._maximum(column)
        self.grades[column, user] = (round(grade, 5), moment)
        self.accepted.append(score)
        self.after_score()
        return reply([])

    def results(self, request, column):
        assert request.headers["Accept"] == MEDIA + "lis.v2.resultcontainer+json"
        held = [
            {"userId": user, "resultScore": grade, "resultMaximum": self._maximum(column)}
            for (c, user), (grade, _) in self.grades.items()
            if c == column
        ]
        results, link = self.page(request, held)
        return reply(results, **link)

    def _maximum(self, column):
        return next(c["scoreMaximum"] for c in self.columns if c["number"] == column)


class Moodle(FakePlatform):
    token_path = "/mod/lti/token.php"
    lineitems = "/mod/lti/services.php/{course}/lineitems"
    memberships = "/mod/lti/services.php/CourseSection/{course}/bindings/3/memberships"
    item, query, learner = "/%s/lineitem", "?type_id=3", "Learner"

    def user_id(self, number):
        return number

    def admit(self, step, request):
        assert "limit" not in request.args
        if step not in ("token", "roster") and request.args.get("type_id") != "3":
            abort(403)

    def page(self, request, entries):
        return entries, {}

    def student(self, user_id):
        if user_id not in [str(member["user_id"]) for member in self.members]:
            abort(Response(status="400 Incorrect score received"))
        return user_id

    def check_time(self, held, sent):
        if int(held.timestamp()) >= int(sent.timestamp()):
            abort(Response(status="409 Refusing score with an earlier timestamp"))


class Canvas(FakePlatform):
    token_path = "/login/oauth2/token"
    lineitems = "/api/lti/courses/{course}/line_items"
    memberships = "/api/lti/courses/{course}/names_and_roles"
    item, query, learner = "/%s", "", LEARNER
    published = True
    attempts_used = 0

    def user_id(self, number):
        return f"5d1c9e1a-0000-4000-8000-{number:012}"

    def admit(self, step, request):
        if not request.user_agent.string:
            abort(403)

    def page(self, request, entries):
        page = request.args.get("page", 1, type=int)
        links = [f'<{request.base_url}?page=1>; rel="first"']
        if 2 * page < len(entries):
            links.append(f'<{request.base_url}?page={page + 1}>; rel="next"')
        return entries[2 * page - 2 : 2 * page], {"Link": ",".join(links)}

    def score(self, request, column):
        if not self.published:
            self._refuse(422, "This assignment is still unpublished")
        extension = request.json.get("https://canvas.instructure.com/lti/submission", {})
        self.attempts_used += extension.get("new_submission", True)
        return super().score(request, column)

    def student(self, user_id):
        known = self.user_id(int(user_id)) if user_id.isdecimal() else user_id
        if known not in [member["user_id"] for member in self.members]:
            self._refuse(422, "User not found in course or is not a student")
        return known

    def check_time(self, held, sent):
        if held > sent:
            self._refuse(
                400, f"Provided timestamp of {sent} before last updated timestamp of {held}"
            )

    def _refuse(self, status, message):
        abort(reply({"errors": {"message": message}}, status))
