"""Commands and the client against one real embedded service, which takes seconds to start."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from anchorline.client import Client
from anchorline.client.embedded import serving
from anchorline.errors import Invalid, NotFound
from anchorline.simulation.studies import two_forms


@pytest.fixture(scope="module")
def data_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data")
    with serving(folder):
        yield folder


@pytest.fixture(autouse=True)
def configured(run, data_dir, monkeypatch):
    monkeypatch.setenv("ANCHORLINE_DATA_DIR", str(data_dir))


def create(run, name, *options):
    run("simulate", "two-forms", "--persons", "600")
    run("banks", "create", "study/bank.json", "--id", name, *options)


def test_the_service_and_the_files_give_the_same_scores(run):
    create(run, "same")
    dataset = run("upload", "same", "study/responses.csv", "--omitted", "8,9", "--json")
    job = run("calibrate", "same", dataset["id"], "--population", "normal", "--json")["id"]
    assert run("publish", job, "--json")["version"] == 2
    run("calibrate", "study/bank.json", "study/responses.csv", "--population=normal", "--out=out")
    served, offline = (
        run("score", bank, "study/responses.csv", "--method", "wle", "--json")["persons"]
        for bank in ("same", "out/bank.json")
    )
    assert [p["scores"]["reading"]["score"] for p in served] == pytest.approx(
        [p["scores"]["reading"]["score"] for p in offline]
    )
    run("report", "same:latest", "--table", "items")
    assert len(Path("items.csv").read_text().splitlines()) == 1 + 48
    run("gradebook", dataset["id"], "--format", "moodle", "--points", "100")
    assert len(Path("gradebook.csv").read_text().splitlines()) == 1 + 600
    assert job in run("calibrations", "list", "same").stdout
    assert dataset["id"] in run("datasets", "list", "same").stdout
    run("datasets", "delete", dataset["id"], "--yes")
    run("datasets", "show", dataset["id"], code=4)


def test_the_service_and_the_files_give_the_same_warnings(run):
    create(run, "warned")
    run("banks", "update", "warned", "study/true-bank.json", "--id", "warned")
    header, first, second, *_ = Path("study/responses.csv").read_text().splitlines()
    Path("sum.csv").write_text(f"{header}\n{first}\nTotal,{second.partition(',')[2]}\n")
    for bank in "warned", "study/true-bank.json":
        warnings = run("score", bank, "sum.csv", "--json")["warnings"]
        assert any("'Total'" in warning for warning in warnings)
        assert run("score", bank, "sum.csv").stderr.count("'Total'") == 1


def test_versions_are_added_exported_and_rolled_back(run):
    create(run, "versions")
    run("banks", "create", "study/bank.json", "--id", "versions", code=5)
    assert "'reading'" in run("banks", "update", "versions", "study/true-bank.json", code=3).stderr
    run("banks", "update", "versions", "study/true-bank.json", "--id", "versions")
    run("banks", "activate", "versions", "1")
    listed = run("banks", "versions", "versions", "--json")
    assert [(v["version"], v["active"]) for v in listed] == [(2, False), (1, True)]
    run("banks", "export", "versions", "two.json", "--version", "2")
    exported, truth = (
        json.loads(Path(n).read_text()) for n in ("two.json", "study/true-bank.json")
    )
    assert exported == truth | {"id": "versions"}
    assert "link09" in run("banks", "show", "versions", "--items").stdout


def test_a_weak_link_is_refused_and_a_failed_job_says_why(run):
    create(run, "weak")
    run("calibrate", "weak", "study/responses.csv", "--anchors", "link01,link02")
    run("publish", "weak:latest", "--dry-run", code=5)
    faults = run("publish", "weak:latest", "--json", code=5)["error"]["faults"]
    run("publish", "weak:latest", "--accept", ",".join(fault["code"] for fault in faults))
    unanswered = run("calibrate", "weak", "study/responses.csv", "--anchors", "old01", code=3)
    assert "anchor" in unanswered.stderr


def test_a_dry_run_waits_for_the_job_and_gives_the_shift_in_scores(run):
    def scores():
        persons = run("score", "shift", "study/responses.csv", "--json")["persons"]
        return [person["scores"]["reading"]["score"] for person in persons]

    create(run, "shift")
    before = scores()
    run("calibrate", "shift", "study/responses.csv", "--no-wait")
    (impact,) = run("publish", "shift:latest", "--dry-run", "--json")["impacts"]
    assert "600 persons of responses.csv" in run("publish", "shift:latest", "--dry-run").stdout
    run("publish", "shift:latest")
    moved = (sum(scores()) - sum(before)) / 600
    assert impact["scales"]["reading"]["shift"]["mean"] == pytest.approx(moved, abs=1e-3)


def test_a_named_data_directory_goes_before_the_environments_address(run, data_dir, monkeypatch):
    monkeypatch.setenv("ANCHORLINE_URL", "not an address")
    run("banks", "list", "--data-dir", data_dir)


def test_text_stays_text_in_tables(run):
    create(run, "text", "--title", "[bold]x[/] :smile: \x1b[31m\x9b")
    assert r"[bold]x[/] :smile: \x1b[31m\x9b" in run("banks", "list").stdout


def test_keys_are_made_limited_and_revoked(run, monkeypatch):
    made = run("keys", "create", "platform", "--json")
    with monkeypatch.context() as patch:
        patch.setenv("ANCHORLINE_KEY", made["key"])
        assert run("banks", "list", "--json", code=6)["error"]["code"] != "invalid_key"
    run("keys", "revoke", made["id"])
    assert made["key"] not in run("keys", "list").stdout
    assert "key.revoked" in run("audit").stdout


def test_the_admin_key_goes_to_no_other_address(run, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as other:
        url = f"http://127.0.0.1:{other.getsockname()[1]}"
        assert (
            run("banks", "list", "--url", url, "--json", code=6)["error"]["code"] == "key_required"
        )
        monkeypatch.setenv("HTTP_PROXY", url)
        run("banks", "list")

        Path("stale").mkdir()
        Path("stale/admin.key").write_text("secret")
        with subprocess.Popen([sys.executable, "-S", "-c", ""]) as ended:
            Path("stale/server.json").write_text(json.dumps({"url": url, "pid": ended.pid}))
        assert "anchorline serve" in run("banks", "list", "--data-dir", "stale", code=7).stderr

        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()


def test_a_service_that_is_down_has_its_own_exit_code(run, monkeypatch):
    monkeypatch.setenv("ANCHORLINE_KEY", "any")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        run("banks", "list", "--url", f"http://127.0.0.1:{closed.getsockname()[1]}", code=7)
    run("banks", "list", "--url", "localhost", code=3)


def test_the_client_raises_the_services_errors():
    with Client.connect() as client:
        client.create_bank(two_forms(1, 10).truth.model_copy(update={"id": "client.v1"}))
        with pytest.raises(Invalid) as refusal:
            client.score("client.v1", {"booklet": "new", "responses": {"new01": 7}})
        assert refusal.value.faults[0].item == "new01"
        persons = [{"id": 1, "responses": [1] * 30}, {"id": 2, "responses": [1]}]
        good, bad = client.score_batch("client.v1", persons, booklet="new").persons
        assert (good.scores["reading"].answered, bad.id) == (30, 2)
        assert bad.error.code
        for name in ("../keys", "..", "client.v1?version=1", ""):
            with pytest.raises(NotFound):
                client.bank(name)


def test_the_demo_runs_twice_on_a_running_service(run):
    assert "Version 2 is published" in run("demo").stdout
    again = run("demo").stdout
    assert "simulated" in again
    assert "Version 4 is published" in again
