"""The console's guards, and the pages that the walk in a browser does not reach."""

import html
import re
from datetime import timedelta
from urllib.parse import unquote

import pytest

from anchorline.console import _PAGES
from anchorline.simulation.studies import dense, pcm
from tests.support.service import ADMIN_KEY, local_service, ok, post_study, run_jobs, submit

OPEN = {"/sign-in", "/console.css"}
ROUTES = [
    (method, "/console" + re.sub(r"{\w+}", "1", route.path))
    for module in _PAGES
    for route in module.router.routes
    for method in route.methods
    if route.path not in OPEN
]


@pytest.fixture
def http(tmp_path):
    with local_service(tmp_path) as client:
        yield client


def sign_in(http, key=ADMIN_KEY):
    """A function that posts a form as a page of the new session would."""
    page = http.post("/console/sign-in", data={"key": key})
    csrf = re.search(r'name="csrf" value="(\w+)"', page.text)[1]
    return lambda path, files=None, **fields: http.post(
        f"/console/{path}", data={"csrf": csrf} | fields, files=files
    )


def text_of(response, status=200):
    assert response.status_code == status, response.text
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", response.text)).split())


def signed_in(http):
    return http.get("/console/").url.path == "/console/"


def test_every_page_needs_a_session_and_every_form_its_token(http):
    assert ("POST", "/console/calibrations/1/publish") in ROUTES
    for method, path in ROUTES:
        answer = http.request(method, path, follow_redirects=False)
        target = answer.headers["location"].partition("?")[0]
        assert (answer.status_code, target) == (303, "/console/sign-in"), path
    sign_in(http)
    for path in (path for method, path in ROUTES if method == "POST"):
        assert "not from this session" in text_of(http.post(path, data={"csrf": "é"}), 403), path


@pytest.mark.parametrize("by_form", [False, True])
def test_signing_in_returns_to_the_page_that_was_asked_for(http, by_form):
    wanted = "/console/banks/b%20%C3%A9%3F/items?q=x%26y&page=2"
    if by_form:
        page = http.post("/console/keys", headers={"Referer": f"http://testserver{wanted}"})
    else:
        page = http.get(wanted)
    kept = html.unescape(re.search(r'name="next" value="(.*?)"', page.text)[1])
    form = {"key": ADMIN_KEY, "next": kept}
    answer = http.post("/console/sign-in", data=form, follow_redirects=False)
    assert answer.headers["location"] == wanted


def test_signing_in_never_leads_out_of_the_console(http):
    for wanted in (
        *("https://example.org/console/", "//example.org/console/", "/consoles", "/v1/keys"),
        *("/console/../docs", "/console/%2E%2e/docs", "/console/..\\docs", "/console/.\t./docs"),
        *("/console/..#", "/console/keys?a\r\nb: c"),
    ):
        form = {"key": ADMIN_KEY, "next": wanted}
        answer = http.post("/console/sign-in", data=form, follow_redirects=False)
        assert answer.headers["location"] == "/console/", wanted


def test_the_cookie_is_private_and_is_not_the_key(http):
    answer = http.post("/console/sign-in", data={"key": ADMIN_KEY}, follow_redirects=False)
    assert "HttpOnly" in answer.headers["set-cookie"]
    assert ADMIN_KEY not in answer.headers["set-cookie"]
    assert "default-src 'none'" in http.get("/console/").headers["content-security-policy"]


def test_a_score_key_or_another_site_cannot_sign_in(http):
    key = ok(http.post("/v1/keys", json={"name": "platform", "role": "score"}))["key"]
    assert "can only score" in text_of(http.post("/console/sign-in", data={"key": key}), 403)
    foreign = {"Sec-Fetch-Site": "cross-site"}
    text_of(http.post("/console/sign-in", data={"key": ADMIN_KEY}, headers=foreign), 403)
    assert not signed_in(http)


def test_a_session_ends_with_its_key_with_signing_out_and_with_time(http, monkeypatch):
    made = ok(http.post("/v1/keys", json={"name": "second", "role": "admin"}))
    sign_in(http, made["key"])
    assert signed_in(http)
    ok(http.delete(f"/v1/keys/{made['id']}"))
    assert not signed_in(http)

    post, kept = sign_in(http), dict(http.cookies)
    post("sign-out")
    http.cookies.update(kept)
    assert not signed_in(http)

    http.cookies.clear()
    monkeypatch.setattr("anchorline.operations.sessions.LIFETIME", timedelta(0))
    http.post("/console/sign-in", data={"key": ADMIN_KEY})
    assert not signed_in(http)


def test_a_key_that_is_limited_to_a_bank_sees_no_other(http):
    dataset = post_study(http, pcm(1, 50), "theirs")
    limited = {"name": "own", "role": "admin", "banks": ["ours"]}
    sign_in(http, ok(http.post("/v1/keys", json=limited))["key"])
    assert "theirs" not in text_of(http.get("/console/"))
    assert "Register a platform" not in http.get("/console/lms").text.split("Platforms")[-1]
    for path in "banks/theirs", "banks/theirs/score", f"datasets/{dataset}", "keys":
        text_of(http.get(f"/console/{path}"), 403)


@pytest.mark.parametrize("lines", ["p1, 0.9, -0.4\r\np2", "p1\t0,9\t-0,4\r\np2"])
def test_a_bank_is_made_from_a_preset(http, lines):
    text_of(sign_in(http)("new-bank/preset", id="adults", preset="ials-document", lines=lines))
    bank = ok(http.get("/v1/banks/adults"))
    assert (bank["scales"][0]["id"], bank["scales"][0]["slope"]) == ("document", 52.46)
    assert [(i["id"], i.get("a"), i.get("b")) for i in bank["items"]] == [
        ("p1", 0.9, -0.4),
        ("p2", None, None),
    ]


def test_a_downloaded_version_can_be_uploaded_as_the_next(http):
    post_study(http, pcm(1, 50), "quiz")
    post = sign_in(http)
    for kind in "xlsx", "json":
        saved = http.get(f"/console/banks/quiz/versions/1/{kind}").content
        text_of(post("banks/quiz/versions", files={"items": (f"quiz.{kind}", saved)}))
    assert ok(http.get("/v1/banks/quiz")) == ok(http.get("/v1/banks/quiz?version=1")) | {
        "version": 3
    }


def test_faulty_options_are_named(http):
    dataset, post = post_study(http, pcm(1, 50), "quiz"), sign_in(http)
    for field, value in ("max_iterations", "many"), ("priors", "{a"), ("review.alpha", "2"):
        answer = post("banks/quiz/calibrations", **{"with": dataset, field: value})
        assert field.split(".")[0] in text_of(answer, 422)


def test_an_obstacle_blocks_publishing_until_it_is_accepted(http):
    job = submit(http, "class", post_study(http, dense(1, 30, items=12), "class"))
    post, path = sign_in(http), f"calibrations/{job}/publish"
    assert "Waiting for a worker" in text_of(http.get(f"/console/calibrations/{job}"))
    run_jobs(http)
    assert "Publishing is blocked" in text_of(http.get(f"/console/{path}"))
    assert "Rasch" in text_of(post(path), 409)
    assert "blocked" not in text_of(http.get(f"/console/{path}?accept=poorly_measured"))
    assert "Published as version 2" in text_of(
        post(path, accept="poorly_measured", activate="false")
    )
    assert ok(http.get("/v1/banks/class"))["version"] == 1
    assert "It is not the active version" in text_of(http.get(f"/console/calibrations/{job}"))
    assert "poorly_measured" in text_of(http.get("/console/audit"))


def test_jobs_are_cancelled_compared_and_outlive_their_dataset(http):
    dataset, post = post_study(http, pcm(1, 200), "quiz"), sign_in(http)
    dropped, em, cml = (submit(http, "quiz", dataset, method=m) for m in ("em", "em", "cml"))
    assert "was cancelled" in text_of(post(f"calibrations/{dropped}/cancel"))
    run_jobs(http)
    link = f"/console/calibrations/{em}/comparison/{cml}"
    assert link in http.get(f"/console/calibrations/{em}").text
    assert "<svg" in http.get(link).text
    for table, lines in ("items", 11), ("tables/abilities", 201):
        assert len(http.get(f"/console/calibrations/{em}/{table}").text.splitlines()) == lines
    assert "no responses yet" in text_of(post(f"datasets/{dataset}/delete"))
    assert "have been deleted" in text_of(http.get(f"/console/calibrations/{em}/publish"))


def test_a_calibration_names_its_responses_and_options_as_text(http):
    study = pcm(1, 50)
    post_study(http, study, "quiz")
    post, table = sign_in(http), study.frame.with_columns(**{"<b>w": 1}).write_csv()
    dataset = post("banks/quiz/datasets", files={"file": ("<i>spring.csv", table)}).url.path
    started = post("banks/quiz/calibrations", weight="<b>w", **{"with": dataset.split("/")[-1]})
    assert "Of <i>spring.csv , on version 1, with weight: <b>w" in text_of(started)
    assert "weight: <b>w" in text_of(http.get("/console/banks/quiz/calibrations"))


def test_a_download_says_who_is_missing_from_it(http):
    study = pcm(1, 3)
    bank = study.truth.model_dump(mode="json") | {"id": "quiz", "blanks": "ignore"}
    bank["scales"][0]["range"] = [0, 1000]
    ok(http.post("/v1/banks", json=bank))
    post, names = sign_in(http), ",".join(item.id for item in study.bank.items)
    table = f"person,{names}\na{',1' * 10}\nb,{{}}{',' * 9}\n"
    scored = post("banks/quiz/score-file", files={"file": ("f.csv", table.format(7))})
    assert "could not be scored: 1 of 2" in unquote(scored.headers["File-Warnings"])
    summed = post("banks/quiz/score-file", files={"file": ("f.csv", table.format(1) + "Mean,1")})
    assert "'Mean'" in unquote(summed.headers["File-Warnings"])
    dataset = post("banks/quiz/datasets", files={"file": ("f.csv", table.format(""))}).url.path
    grades = post(f"{dataset.removeprefix('/console/')}/gradebook", format="moodle", points="100")
    assert "so no row: 1" in unquote(grades.headers["File-Warnings"])


def test_a_bank_of_two_thousand_items_is_paged_and_searched(http):
    post_study(http, dense(1, 2, items=2000), "large")
    sign_in(http)
    assert "Items 101 to 200 of 2,000" in text_of(http.get("/console/banks/large/items?start=100"))
    assert "Items 1 to 1 of 1 " in text_of(http.get("/console/banks/large/items?find=I1999")) + " "


def test_grades_are_queued_for_a_platform_and_can_be_cancelled(http):
    study = pcm(1, 20)
    dataset, post = post_study(http, study, "quiz"), sign_in(http)
    truth = study.truth.model_dump(mode="json") | {"id": "quiz"}
    truth["scales"][0]["range"] = [0, 1000]
    ok(http.post("/v1/banks/quiz/versions", json=truth))
    grades = post(f"datasets/{dataset}/gradebook", format="moodle", points="100")
    assert len(grades.text.splitlines()) == 21

    # No worker runs here, so nothing is sent to these addresses.
    site = "https://lms.example"
    urls = {f"{name}_url": f"{site}/{{course}}/{name}" for name in ("lineitems", "memberships")}
    assert "School" in text_of(
        post("platforms", name="School", client_id="7", token_url=site, **urls)
    )
    (platform,) = ok(http.get("/v1/lti/platforms"))["items"]
    assert platform["id"] in http.get(f"/console/datasets/{dataset}").text
    sent = post(
        f"datasets/{dataset}/passback", platform=platform["id"], course="5", match_by="user_id"
    )
    assert "Pending (20)" in text_of(sent)
    assert "cancelled" in text_of(post(sent.url.path.removeprefix("/console/") + "/cancel"))
    assert "whsec_" in text_of(post("webhooks", url=f"{site}/hook"))
    assert f"{site}/hook" in text_of(http.get("/console/lms"))
