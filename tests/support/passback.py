"""A small class of simulated students, and their grades on the way to a platform."""

from contextlib import contextmanager

from tests.support.https import https_server
from tests.support.platforms import COURSE
from tests.support.service import ok, run_jobs

BANK = {
    "id": "quiz",
    "scales": [{"id": "maths", "D": 1, "slope": 10, "intercept": 50, "range": [0, 100]}],
    "items": [{"id": f"q{n}", "scale": "maths", "model": "rasch", "b": n - 2} for n in range(5)],
    "blanks": "ignore",
}
STUDENTS = [f"s{right}@example.edu" for right in range(6)]


def answers(right):
    return [int(n < right) for n in range(5)]


def upload(http, rows=None):
    """A dataset of rows (person, email, number right or None); by default, all the students."""
    http.post("/v1/banks", json=BANK)
    lines = ["person,email,q0,q1,q2,q3,q4"]
    for person, email, right in rows or [(f"p{n}", e, n) for n, e in enumerate(STUDENTS)]:
        cells = [""] * 5 if right is None else map(str, answers(right))
        lines.append(",".join([person, email, *cells]))
    return ok(http.post("/v1/banks/quiz/datasets", content="\n".join(lines)), 201)["id"]


def expected_grade(http, right):
    """The scoring route's score, cut to two decimals."""
    answer = ok(http.post("/v1/banks/quiz/scores", json={"responses": answers(right)}))
    return int(answer["scores"]["maths"]["score"] * 100) / 100


def expected_gradebook(http):
    return {email: expected_grade(http, right) for right, email in enumerate(STUDENTS)}


@contextmanager
def registered(http, kind):
    """A running platform that knows the service, and has the students in its course."""
    platform = kind(lambda: ok(http.get("/.well-known/jwks.json", headers={"Authorization": ""})))
    for email in STUDENTS:
        platform.enrol(email)
    with https_server(platform) as platform.url:
        platform.id = ok(http.post("/v1/lti/platforms", json=platform.registration()), 201)["id"]
        yield platform


def submit(http, platform, dataset, **options):
    request = {"platform": platform.id, "course": COURSE} | options
    return ok(http.post(f"/v1/datasets/{dataset}/passbacks", json=request), 202)["id"]


def state(http, delivery):
    return ok(http.get(f"/v1/deliveries/{delivery}"))


def pass_back(http, platform, dataset=None, **options):
    delivery = submit(http, platform, dataset or upload(http), **options)
    run_jobs(http)
    return state(http, delivery)


def retried(http, delivery):
    ok(http.post(f"/v1/deliveries/{delivery['id']}/retry"), 202)
    run_jobs(http)
    return state(http, delivery["id"])


def persons(http, delivery, **query):
    page = ok(http.get(f"/v1/deliveries/{delivery['id']}/persons", params=query))
    return {person["person"]: person for person in page["items"]}
