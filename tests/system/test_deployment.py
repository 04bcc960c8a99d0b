"""The ways of installing the service: a wheel, a git URL and Docker Compose."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv
from importlib.metadata import Distribution, distribution
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.support.flow import link_and_score
from tests.support.servers import Redis, wait_for
from tests.support.service import ADMIN_KEY, Process, Service, environment

ROOT = Path(__file__).parents[2]
SECRETS = {"POSTGRES_PASSWORD": "p@ss/word", "ANCHORLINE_ADMIN_KEY": ADMIN_KEY}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def copy_sources(folder):
    """Copy what the Dockerfile copies, which must be enough to build from."""
    folder.mkdir()
    lines = [line.split() for line in (ROOT / "Dockerfile").read_text().splitlines()]
    for line in lines:
        if line[:1] == ["COPY"] and not line[1].startswith("--from"):
            for name in line[1:-1]:
                assert f"!{name}" in (ROOT / ".dockerignore").read_text().split()
                (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(
                    ROOT / name, folder / name
                )
    return folder


def required_by(package, extras=()):
    """The installed distributions that a package's metadata asks for, directly or not."""
    for requirement in map(Requirement, package.requires or ()):
        marker = requirement.marker
        if not marker or any(marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            found = distribution(requirement.name)
            yield found
            yield from required_by(found, requirement.extras)


def install(source, folder):
    """A new environment with `source` installed, and links to its declared dependencies only."""
    venv.create(folder, symlinks=True)
    paths = {"base": folder, "platbase": folder}
    site = Path(sysconfig.get_path("purelib", "venv", paths))
    wheels = folder / "wheels"
    pip = (sys.executable, "-m", "pip", "--disable-pip-version-check")
    run(*pip, "wheel", "--no-deps", "--no-build-isolation", "--no-cache-dir", "-w", wheels, source)
    run(*pip, "--python", folder / "bin/python", "install", "--no-deps", *wheels.iterdir())
    (package,) = Distribution.discover(path=[str(site)])
    for needed in {found.name: found for found in required_by(package)}.values():
        for top in {file.parts[0] for file in needed.files} - {"..", "__pycache__"}:
            if not (site / top).exists():
                (site / top).symlink_to(needed.locate_file(top))
    return [folder / "bin/anchorline"]


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installation_outside_the_checkout_migrates_and_does_the_main_job(tmp_path, origin):
    sources = source = copy_sources(tmp_path / "sources")
    if origin == "git":
        author = ("-c", "user.name=test", "-c", "user.email=test@example.org")
        for command in (["init"], ["add", "."], [*author, "commit", "-m", "Sources"]):
            run("git", *command, cwd=sources)
        source = f"git+{sources.as_uri()}"
    program = install(source, tmp_path / "environment")
    shutil.rmtree(sources)
    with Service(tmp_path, program=program, admin_key="") as service:
        job = link_and_score(service.http, "installed")
        for page in ("/docs", "/console", f"/v1/calibrations/{job}/report"):
            service.http.get(page, follow_redirects=True).raise_for_status()


@pytest.fixture(scope="module")
def compose():
    for command in (["docker", "compose"], ["docker-compose"]):
        found = shutil.which(command[0])
        if found and subprocess.run([*command, "version"], capture_output=True).returncode == 0:
            return [*command, "--env-file", "/dev/null", "-f", ROOT / "docker-compose.yml"]
    pytest.skip("Docker Compose is not installed")


@pytest.mark.parametrize("secret", SECRETS)
def test_compose_has_no_default_secrets(compose, secret):
    variables = environment() | SECRETS | {secret: ""}
    done = subprocess.run([*compose, "config"], env=variables, capture_output=True, text=True)
    assert done.returncode != 0
    assert secret in done.stderr


def test_the_commands_of_compose_run_natively(compose, postgres, tmp_path):
    config = run(*compose, "config", "--format", "json", env=environment() | SECRETS)
    services = json.loads(config)["services"]
    assert all("healthcheck" in services[name] for name in services.keys() - {"migrate"})
    assert [name for name in services if "ports" in services[name]] == ["api"]

    with Redis() as redis:
        local = {
            "postgresql://anchorline@postgres:5432/anchorline": postgres.new_database(),
            "redis://redis:6379/0": redis.url,
            "0.0.0.0": "127.0.0.1",
            "8000": "0",
        }

        def native(name):
            program, *arguments = (local.get(word, word) for word in services[name]["command"])
            assert program == "anchorline"
            settings = {
                variable.removeprefix("ANCHORLINE_").lower(): local.get(value, value)
                for variable, value in services[name]["environment"].items()
                if variable.startswith("ANCHORLINE_")
            }
            return arguments, settings

        arguments, settings = native("migrate")
        run(sys.executable, "-m", "anchorline", *arguments, env=environment(**settings))
        (work, work_settings), (serve, api_settings) = native("worker"), native("api")
        _, worker_check = services["worker"]["healthcheck"]["test"]
        assert subprocess.run(worker_check, shell=True, cwd=tmp_path).returncode != 0
        with (
            Process(tmp_path, *work, **work_settings),
            Service(tmp_path, *serve[1:], **api_settings) as api,
        ):
            link_and_score(api.http, "composed")
            api_check = services["api"]["healthcheck"]["test"][-1]
            run(sys.executable, "-c", api_check.replace("http://127.0.0.1:8000", api.url))
            wait_for(lambda: subprocess.run(worker_check, shell=True, cwd=tmp_path).returncode == 0)
