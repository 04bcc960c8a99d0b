import pytest

from anchorline.bank.document import Bank
from anchorline.errors import Invalid, TooLarge
from anchorline.files.lms import qti
from tests.support.exports import exported, item_result, qti_result, quiz_bank, zipped

BANK = quiz_bank(p=1, q=2)


def read(data, bank=BANK, **options):
    return exported(data, bank, format="qti", **options)


def test_an_archive_holds_one_result_a_candidate():
    files = {
        "a.xml": qti_result("s1", item_result("p", 1), item_result("q", 2.5, 5)),
        "b.xml": qti_result("s2", item_result("p", 0, answer=""), version="2p2"),
        "in/s3.xml": qti_result(
            None,
            item_result("p", 0, status="pendingSubmission"),
            item_result("q", 0, 5, status="pendingExternalScoring"),
            version="3p0",
        ),
        "imsmanifest.xml": "<manifest/>",
    }
    assert read(zipped(files)) == {
        "s1": ["1", "1"],
        "s2": ["omitted", "not_administered"],
        "s3": ["not_administered", "not_administered"],
    }


@pytest.mark.parametrize(("attempt", "expected"), [("first", "0"), ("last", "1"), ("best", "2")])
@pytest.mark.parametrize("sessions", [False, True])
def test_the_stated_attempt_counts_among_tries_and_among_sessions(sessions, attempt, expected):
    times = {1: "12:00:00.5", 0: "09:00:00", 2: "13:00:00+02:00"}
    tries = [item_result("q", score, None, time=time) for score, time in times.items()]
    data = qti_result("s", *tries)
    if sessions:
        data = zipped({f"{n}.xml": qti_result("s", one) for n, one in enumerate(tries)})
    assert read(data, quiz_bank(q=2), attempt=attempt) == {"s": [expected]}
    with pytest.raises(Invalid, match="first, last or best"):
        read(data)


def test_a_response_without_a_score_goes_by_the_key_or_is_left_out():
    document = BANK.model_dump()
    document["items"][0]["key"] = {"A": 1, "B": 0}
    data = qti_result("s", item_result("p", None), item_result("q", None))
    assert read(data, Bank.model_validate(document)) == {"s": ["1", "not_administered"]}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ('<!DOCTYPE a [<!ENTITY e "1">]>' + qti_result("s", item_result("p", "&e;")), "DTD"),
        (qti_result("s", item_result("p", 1))[:-5], "not well-formed"),
        (qti_result("s", item_result("p", "NaN")), "item 'p': 'NaN' is not a mark"),
        (qti_result("s", item_result("p", 0.5)), "mark 0.5 of 1"),
        (qti_result("s", item_result("p", 1), item_result("p", 1, 2)), "another MAXSCORE"),
        ("<quiz/>", "no itemResult"),
        (zipped({"a.xml": qti_result("s")})[:-30], "zip archive cannot be read"),
    ],
)
def test_faulty_results_are_named(data, cause):
    with pytest.raises(Invalid, match=cause):
        read(data)


@pytest.mark.parametrize("limit", ["MAX_FILES", "MAX_FILE_BYTES", "MAX_ARCHIVE_BYTES"])
def test_archives_have_limits(monkeypatch, limit):
    monkeypatch.setattr(qti, limit, 1)
    with pytest.raises(TooLarge):
        read(zipped({f"{n}.xml": qti_result(n, item_result("p", 1)) for n in "ab"}))


def test_files_of_one_name_in_several_folders_are_several_candidates():
    files = {
        f"{who}/result.xml": qti_result(None, item_result("p", score), item_result("q", 1))
        for who, score in (("s1", 1), ("s2", 0))
    }
    assert read(zipped(files), attempt="last") == {"s1/result": ["1", "2"], "s2/result": ["0", "2"]}


def test_datestamps_that_give_no_order():
    result = qti_result("s1", item_result("p", 0), item_result("p", 1, time="11:00:00"))
    with pytest.raises(Invalid, match="not ISO 8601"):
        read(result.replace("2021-03-01T", "13/13/2021 "), attempt="last")
