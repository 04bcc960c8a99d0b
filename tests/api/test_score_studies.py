import polars as pl
import pytest

from anchorline.simulation.studies import national
from tests.support.scoring import document, item
from tests.support.service import bearer, local_service, ok, post_study, refused, run_jobs, submit


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with local_service(tmp_path_factory.mktemp("service")) as client:
        ok(client.post("/v1/banks", json=keyed_bank("A")), 201)
        ok(client.post("/v1/banks/b/versions", json=keyed_bank("B")), 201)
        yield client


@pytest.fixture(scope="module")
def dataset(http):
    rows = ["person,i0,i1,i2,i3,i4", "007,A,1,1,1,0", "=1+1,B,1,0,0,0", "blank,,,,,"]
    return ok(http.post("/v1/banks/b/datasets", content="\n".join(rows)), 201)["id"]


def keyed_bank(right):
    items = [item(j, model="rasch", a=None) for j in range(5)]
    items[0]["key"] = {answer: int(answer == right) for answer in "AB"}
    levels = [{"name": "fail"}, {"name": "pass", "from": 500}, {"name": "rare", "from": 900}]
    return document(items, {"levels": levels})


def score(http, responses, **options):
    request = {"responses": responses, **options}
    return ok(http.post("/v1/banks/b/scores", json=request))["scores"]["s"]


def table(response):
    assert response.headers["content-type"].startswith("text/csv"), response.text
    return pl.read_csv(response.content, schema_overrides={"person": pl.String})


def test_a_score_table_gives_what_scoring_gives(http):
    answer = ok(http.get("/v1/banks/b/score-table?method=wle&version=1"))
    scores = [row["score"] for row in answer["scales"]["s"]["rows"]]
    assert (answer["version"], len(scores)) == (1, 6)
    assert scores[3] == pytest.approx(score(http, ["B", 0, 1, 0, 1], method="wle")["score"])
    assert table(http.get("/v1/banks/b/score-table.csv?method=wle"))["score"].to_list() == scores


def test_attainable_ranges_name_the_levels_out_of_reach(http):
    (found,) = ok(http.get("/v1/banks/b/attainable-ranges"))["ranges"]
    assert found["highest"] == pytest.approx(score(http, ["B", 1, 1, 1, 1])["score"])
    assert found["unreachable_levels"] == ["rare"]


def test_impact_of_a_corrected_key(http, dataset):
    answer = ok(http.get(f"/v1/datasets/{dataset}/impact?before=1"))
    found = answer["scales"]["s"]
    assert (answer["before"], answer["after"], answer["persons"], found["compared"]) == (1, 2, 3, 2)
    before, after = (score(http, ["A", 1, 1, 1, 0], version=v)["score"] for v in (1, 2))
    assert found["shift"]["lowest"] == pytest.approx(after - before)
    assert [(c["person"], c["level_after"]) for c in found["changes"]] == [("007", "fail")]
    rows = table(http.get(f"/v1/datasets/{dataset}/impact.csv?before=1"))
    assert rows["changed_level"].to_list() == [True, False, False]
    assert not rows["person"][1].startswith("=")


def test_impact_of_a_calibration_is_that_of_publishing_it(http, dataset):
    sample = post_study(http, national(1, 1500, items=60), "survey")
    job = submit(http, "survey", sample)
    run_jobs(http)
    foreseen = ok(http.get(f"/v1/datasets/{sample}/impact?calibration={job}"))
    assert (foreseen["before"], foreseen["after"], foreseen["calibration"]) == (1, None, job)
    assert foreseen["scales"]["ability"]["shift"]["mean_absolute"] > 0
    ok(http.post(f"/v1/calibrations/{job}/publish"), 201)
    assert ok(http.get(f"/v1/datasets/{sample}/impact?before=1"))["scales"] == foreseen["scales"]
    refused(http.get(f"/v1/datasets/{dataset}/impact?calibration={job}"), 422, "wrong_bank")


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("banks/b/score-table?booklet=9", 422),
        ("banks/b/score-table?metod=ml", 422),
        ("banks/b/score-table?version=9", 404),
        ("banks/none/attainable-ranges", 404),
        ("datasets/none/impact?before=1", 404),
        ("datasets/{}/impact", 422),
        ("datasets/{}/impact?after=9", 404),
        ("datasets/{}/impact?after=1&calibration=x", 422),
        ("datasets/{}/impact?after=1&accept=x", 422),
        ("datasets/{}/impact?calibration=x", 404),
        ("datasets/{}/impact?after=1&group_column=x", 422),
    ],
)
def test_refusals(http, dataset, path, status):
    refused(http.get("/v1/" + path.format(dataset)), status)


@pytest.mark.parametrize("limits", [{"role": "score"}, {"role": "admin", "banks": ["other"]}])
def test_only_the_banks_admins_may_ask(http, dataset, limits):
    key = ok(http.post("/v1/keys", json={"name": limits["role"], **limits}), 201)["key"]
    for path in ("banks/b/score-table", "banks/b/attainable-ranges", "datasets/{}/impact?after=1"):
        refused(http.get("/v1/" + path.format(dataset), headers=bearer(key)), 403)


def test_an_item_that_nobody_answered_was_not_administered(http):
    file = "person,i0,i1,i2,i3,i4\np,B,,1,0,1"
    sample = ok(http.post("/v1/banks/b/datasets", content=file), 201)["id"]
    rows = table(http.get(f"/v1/datasets/{sample}/impact.csv?before=1"))
    expected = score(http, ["B", None, 1, 0, 1], missing={"i1": "not_administered"})
    assert rows["score_after"][0] == pytest.approx(expected["score"])
