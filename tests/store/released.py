"""Write the database that later releases must open: `python -m tests.store.released`.

Run it for each release, and never again once that release has shipped. The data are simulated.
"""

import gzip
import json
import sqlite3
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from anchorline.simulation import studies
from tests.support.flow import sitting
from tests.support.service import local_service, ok, post_study, run_jobs, submit

RELEASES = Path(__file__).parent / "releases"
MODELS = ("2pl", "3pl", "rasch", "pcm", "gpcm", "grm")


def fill(http):
    """Put one of everything in the service. Returns a score key and the requests to replay."""
    study = studies.national(3, 600, items=24, blocks=8, models=MODELS)
    dataset = post_study(http, study, "mixed")
    job = submit(http, "mixed", dataset)
    bayesian = post_study(http, studies.pcm(3, 80, items=3), "pcm")
    sampled = submit(http, "pcm", bayesian, method="mcmc", draws=20, chains=2)
    run_jobs(http)
    preview = ok(http.get(f"/v1/calibrations/{job}/preview"))
    accept = [finding["code"] for finding in preview["obstacles"] + preview["withheld"]]
    ok(http.post(f"/v1/calibrations/{job}/publish", json={"accept": accept}))
    waiting = submit(http, "mixed", dataset)
    key = ok(http.post("/v1/keys", json={"name": "platform", "role": "score", "banks": ["mixed"]}))

    reads = ["banks", "banks/mixed", "banks/mixed?version=1", "banks/mixed/versions"]
    reads += ["banks/mixed/datasets", "calibrations", "keys", "audit"]
    reads += [f"calibrations/{name}/result" for name in (job, sampled)]
    tables = [f"datasets/{dataset}/responses", f"calibrations/{job}/abilities"]
    tables += [f"calibrations/{sampled}/draws"]
    requests = [
        sitting(study, row) | {"method": method, "version": pinned}
        for row in range(4)
        for method in ("eap", "map", "wle", "ml")
        for pinned in (1, None)
    ]
    return {
        "score_key": key["key"],
        "succeeded": [job, sampled],
        "queued": waiting,
        "documents": {path: ok(http.get(f"/v1/{path}")) for path in reads},
        "tables": {path: http.get(f"/v1/{path}").raise_for_status().text for path in tables},
        "scores": [[r, ok(http.post("/v1/banks/mixed/scores", json=r))] for r in requests],
    }


def main():
    RELEASES.mkdir(exist_ok=True)
    with TemporaryDirectory() as name:
        folder = Path(name)
        with local_service(folder) as http:
            expected = json.dumps(fill(http)).encode()
        with closing(sqlite3.connect(folder / "anchorline.db")) as connection:
            connection.execute("VACUUM INTO ?", [str(folder / "whole.db")])
        for suffix, data in (("db", (folder / "whole.db").read_bytes()), ("json", expected)):
            (RELEASES / f"{version('anchorline')}.{suffix}.gz").write_bytes(gzip.compress(data))


if __name__ == "__main__":
    main()
