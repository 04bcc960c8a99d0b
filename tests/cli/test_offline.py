import json
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

from anchorline.calibration.options import CalibrationOptions
from anchorline.cli import main
from anchorline.files.options import ReadOptions

STUDY = ("study/bank.json", "study/responses.csv")


@pytest.fixture(autouse=True)
def study(run):
    run("simulate", "two-forms", "--persons", "600")


def test_help_imports_nothing_heavy():
    code = "import sys, anchorline.cli; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "click" in loaded.split()
    assert not {"numpy", "polars", "pydantic", "httpx", "rich", "sqlalchemy"} & set(loaded.split())


def test_every_command_has_help_and_no_two_options_alike(run):
    for name, command in main.commands.items():
        for path in [(name,), *((name, sub) for sub in getattr(command, "commands", []))]:
            lines = run(*path, "--help").stdout.splitlines()
            flags = [line.split()[0] for line in lines if line.startswith("  --")]
            assert len(flags) == len(set(flags))


def test_every_field_is_an_option(run):
    shown = run("calibrate", "--help").stdout
    for name in CalibrationOptions.model_fields | ReadOptions.model_fields:
        assert f"--{name.replace('_', '-')}" in shown


def test_options_reach_the_calibration(run):
    options = run(
        *("calibrate", *STUDY, "--out", "out", "--json", "--population", "normal"),
        *("--exclude", "new01, new02", "--release", '["link09"]', "--review-rmsd", "0.2"),
        *("--no-review-split-groups", "--priors", '{"a": {"mean": 1, "sd": 2}}'),
    )["result"]["options"]
    assert CalibrationOptions(**options) == CalibrationOptions(
        population="normal",
        blanks="block",
        exclude=["new01", "new02"],
        release=["link09"],
        review={"rmsd": 0.2, "split_groups": False},
        priors={"a": {"mean": 1, "sd": 2}},
    )


@pytest.mark.parametrize(
    "option", [("--method", "jml"), ("--review-alpha", "2"), ("--priors", "{"), ("--sead", "1")]
)
def test_a_wrong_option_is_named(run, option):
    assert option[0] in run("calibrate", *STUDY, "--out", "out", *option, code=2).stderr


def test_the_new_bank_scores_close_to_the_truth(run):
    run("calibrate", *STUDY, "--out", "out")
    scores = pl.read_csv(run("score", "out/bank.json", STUDY[1]).stdout_bytes)
    errors = scores["reading_theta"] - pl.read_csv("study/true-abilities.csv")["reading"]
    assert abs(errors.mean()) < 0.08
    assert errors.std() < 0.4
    run("score", "out/bank.json", STUDY[1], "-o", "scores.xlsx")
    assert pl.read_excel("scores.xlsx")["reading_score"].to_list() == pytest.approx(
        scores["reading_score"].to_list()
    )


def test_a_blocked_calibration_leaves_no_bank_until_it_is_accepted(run):
    run("calibrate", *STUDY, "--out", "out")
    weak = ("calibrate", *STUDY, "--out", "out", "--anchors", "link01,link02", "--json")
    codes = [finding["code"] for finding in run(*weak, code=5)["obstacles"]]
    assert not Path("out/bank.json").exists()
    assert Path("out/report.html").exists()
    run(*weak, "--accept", ",".join(codes))
    assert Path("out/bank.json").exists()


def test_inputs_are_never_overwritten(run):
    before = [Path(name).read_bytes() for name in STUDY]
    run("calibrate", *STUDY, "--out", "study", code=2)
    run("score", *STUDY, "--out", STUDY[1], code=2)
    run("banks", "convert", STUDY[0], STUDY[0], code=2)
    run("simulate", "pcm", code=2)
    assert [Path(name).read_bytes() for name in STUDY] == before


def test_a_faulty_file_is_named_with_its_row_and_column(run):
    Path("bad.csv").write_text("person,booklet,new01\na,new,1\nb,new,9\n")
    error = run("calibrate", STUDY[0], "bad.csv", "--out", "out", "--json", code=3)["error"]
    assert (error["faults"][0]["row"], error["faults"][0]["column"]) == (3, "new01")
    assert not Path("out").exists()
    assert "no file 'bnak.json'" in run("score", "bnak.json", STUDY[1], code=4).stderr


@pytest.mark.parametrize(
    "command",
    [
        ("score", STUDY[0], "nope.csv"),
        ("calibrate", STUDY[0], "nope", "--out", "out"),
        ("banks", "convert", "nope.xlsx", "bank.json"),
        ("banks", "convert", "study", "bank.json"),
    ],
)
def test_a_missing_file_has_one_exit_code(run, command):
    assert run(*command, "--json", code=4)["error"]["code"] == "file_not_found"


@pytest.mark.parametrize(
    ("command", "named"),
    [
        (("calibrate", *STUDY, f"./{STUDY[1]}", "--out", "out"), "named twice"),
        (("calibrate", *STUDY, "--out", "out", "--data-dir", "elsewhere"), "--data-dir"),
        (("score", *STUDY, "--url", "http://127.0.0.1"), "--url"),
        (("score", *STUDY, "--method", "best"), "--method"),
        (("report", "reading:latest", "--out", "report.pdf"), ".html"),
        (("gradebook", "any", "--format", "moodle", "--out", "grades.xlsx"), ".csv"),
    ],
)
def test_a_command_that_would_mislead_is_refused_in_json(run, command, named):
    assert named in run(*command, "--json", code=2)["error"]["detail"]


def test_tables_of_another_bank_do_not_linger_in_a_folder(run):
    run("simulate", "pcm", "--persons", "5", "--out", "other")
    for source in STUDY[0], "other/bank.json":
        run("banks", "convert", source, "tables")
    run("banks", "convert", "tables", "new/back.json")
    assert Path("new/back.json").read_text() == Path("other/bank.json").read_text()


def test_one_faulty_person_does_not_stop_the_others(run):
    frame = pl.read_csv(STUDY[1], infer_schema=False).head(3)
    frame.with_columns(
        person=pl.Series(["007", "\x1b[2J[red]x", "=1+1"]), new01=pl.Series(["1", "4", "0"])
    ).write_csv("some.csv")
    done = run("score", "study/true-bank.json", "some.csv", "--out", "scores.json", code=3)
    persons = json.loads(Path("scores.json").read_text())["persons"]
    assert ["scores" in person for person in persons] == [True, False, True]
    assert r"\x1b[2J[red]x" in done.stderr
    assert "\x1b" not in done.output


@pytest.mark.parametrize("name", ["bank.xlsx", "copy.json", "tables"])
def test_a_bank_survives_conversion(run, name):
    run("banks", "convert", STUDY[0], name)
    run("banks", "convert", name, "back.json")
    assert json.loads(Path("back.json").read_text()) == json.loads(Path(STUDY[0]).read_text())
