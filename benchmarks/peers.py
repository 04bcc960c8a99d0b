"""The programs that are timed, and where to find them."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parent.parent


@dataclass(frozen=True)
class Program:
    name: str
    package: str
    module: str | None = None
    """In `benchmarks.programs`; None for an R package."""
    settings: dict = field(default_factory=dict)

    @property
    def installation(self) -> tuple[str, str] | None:
        """The first interpreter that has the package, and the package's version."""
        return _find(self.package, in_r=self.module is None)

    def command(self, folder: Path) -> list[str]:
        interpreter, _ = self.installation
        if self.module:
            module = f"benchmarks.programs.{self.module}"
            return [interpreter, "-m", module, str(folder), json.dumps(self.settings)]
        settings = json.dumps(self.settings | {"package": self.package})
        return [interpreter, str(ROOT / "benchmarks/programs/peers.R"), str(folder), settings]


@cache
def _find(package: str, in_r: bool) -> tuple[str, str] | None:
    if in_r:
        variable, fallback = "BENCH_RSCRIPT", shutil.which("Rscript")
        probe = ["-e", f"library(jsonlite); cat(format(packageVersion('{package}')))"]
    else:
        variable, fallback = "BENCH_PYTHON", sys.executable
        probe = ["-c", f"import importlib.metadata as m; print(m.version('{package}'))"]
    interpreters = [os.environ.get(variable), fallback]
    for interpreter in filter(None, [fallback] if package == "anchorline" else interpreters):
        done = subprocess.run([interpreter, *probe], capture_output=True, text=True, check=False)
        if done.returncode == 0:
            return interpreter, done.stdout.strip()
    return None


OURS = Program("Anchorline", "anchorline", "ours")
PYPI_MIRT = Program("PyPI mirt", "mirt", "pypi_mirt")
SQUAREM = Program("PyPI mirt with SQUAREM", "mirt", "pypi_mirt", {"accelerate": "squarem"})
THETA_IRT = Program("theta-irt", "theta-irt", "theta_irt")
R_MIRT = Program("R mirt", "mirt")
TAM = Program("TAM", "TAM")
TAM_YU = Program("TAM with Yu's acceleration", "TAM", settings={"acceleration": "Yu"})
TAM_RAMSAY = Program("TAM with Ramsay's acceleration", "TAM", settings={"acceleration": "Ramsay"})
PSYCHOTOOLS = Program("psychotools", "psychotools")
ERM = Program("eRm", "eRm")
JAGS = Program("JAGS", "rjags", settings={"draws": 1500})

TAMS = (TAM, TAM_YU, TAM_RAMSAY)
PEERS = (PYPI_MIRT, THETA_IRT, R_MIRT, TAM, PSYCHOTOOLS, ERM, JAGS)
