"""The service's operations as methods. A refusal is raised as an `anchorline.errors` error."""

import time
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from io import BytesIO
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from anchorline.bank.document import Bank
from anchorline.calibration.options import CalibrationOptions
from anchorline.calibration.result import CalibrationResult
from anchorline.client.transport import Transport, chosen, error_of, route
from anchorline.errors import Conflict
from anchorline.files.lms.gradebook import Gradebook, GradebookOptions
from anchorline.files.options import ReadOptions
from anchorline.files.responses import UploadSummary
from anchorline.headers import WARNINGS, decode_warnings
from anchorline.irt.arrays import Progress, no_progress
from anchorline.operations.access import Role
from anchorline.operations.audit import AuditEntry
from anchorline.operations.banks import BankSummary, VersionSummary
from anchorline.operations.calibrations import CalibrationInfo
from anchorline.operations.datasets import DatasetInfo
from anchorline.operations.keys import KeyInfo, NewKey
from anchorline.operations.publishing import Preview, Published
from anchorline.operations.score_studies import DatasetImpact, ImpactQuery
from anchorline.scoring.answers import BatchAnswer, ScoreAnswer
from anchorline.scoring.requests import ScoreRequest, ScoringOptions

File = bytes | str | PathLike[str]
"""A file's content, or its path."""


class BankVersion(Bank):
    version: int

    def document(self) -> Bank:
        """The bank without its version number."""
        return Bank.model_construct(**{name: getattr(self, name) for name in Bank.model_fields})


class Client(Transport):
    """`Client(url, key)`, or `Client.connect()` to find the service as the command line does."""

    def create_bank(self, bank: Bank | Mapping[str, Any]) -> BankVersion:
        return self._ask(BankVersion, "POST", route("banks"), json=_document(bank))

    def banks(self) -> list[BankSummary]:
        return list(self._all(BankSummary, route("banks")))

    def bank(self, bank: str, version: int | None = None) -> BankVersion:
        return self._ask(BankVersion, "GET", route("banks", bank), {"version": version})

    def add_version(
        self, bank: Bank, activate: bool = True, base: int | None = None
    ) -> BankVersion:
        """With `base`, it is refused unless that is still the active version."""
        path, query = route("banks", bank.id, "versions"), {"activate": activate, "base": base}
        return self._ask(BankVersion, "POST", path, query, json=_document(bank))

    def versions(self, bank: str) -> list[VersionSummary]:
        return list(self._all(VersionSummary, route("banks", bank, "versions")))

    def activate(self, bank: str, version: int) -> None:
        self.request("PUT", route("banks", bank, "active"), json={"version": version})

    def upload(
        self, bank: str, file: File, options: ReadOptions | None = None, name: str | None = None
    ) -> DatasetInfo:
        path, query = route("banks", bank, "datasets"), chosen(options) | {"name": name}
        return self._ask(DatasetInfo, "POST", path, query, **_sending(file))

    def check_file(
        self, bank: str, file: File, options: ReadOptions | None = None
    ) -> UploadSummary:
        """What an upload would understand. Nothing is stored."""
        path, query = route("banks", bank, "datasets"), chosen(options) | {"dry_run": True}
        return self._ask(UploadSummary, "POST", path, query, **_sending(file))

    def datasets(self, bank: str) -> list[DatasetInfo]:
        return list(self._all(DatasetInfo, route("banks", bank, "datasets")))

    def dataset(self, dataset: str) -> DatasetInfo:
        return self._ask(DatasetInfo, "GET", route("datasets", dataset))

    def dataset_csv(self, dataset: str) -> bytes:
        return self.request("GET", route("datasets", dataset, "responses")).content

    def delete_dataset(self, dataset: str) -> None:
        self.request("DELETE", route("datasets", dataset))

    def calibrate(
        self, bank: str, dataset: str | Sequence[str], options: CalibrationOptions | None = None
    ) -> CalibrationInfo:
        """Queue a job. `wait` follows it."""
        body = chosen(options) | {"dataset": dataset if isinstance(dataset, str) else [*dataset]}
        return self._ask(CalibrationInfo, "POST", route("banks", bank, "calibrations"), json=body)

    def calibrations(self, bank: str | None = None) -> Iterator[CalibrationInfo]:
        """Newest first."""
        path = route("banks", bank, "calibrations") if bank else route("calibrations")
        return self._all(CalibrationInfo, path)

    def calibration(self, calibration: str) -> CalibrationInfo:
        return self._ask(CalibrationInfo, "GET", route("calibrations", calibration))

    def wait(self, calibration: str, progress: Progress = no_progress) -> CalibrationResult:
        """The result, once there is one. A job that fails or is cancelled raises its reason."""
        start = time.monotonic()
        while (job := self.calibration(calibration)).status in ("queued", "running"):
            progress(job.progress)
            time.sleep(min(1, 0.02 + (time.monotonic() - start) / 50))
        if job.status == "succeeded":
            return self.result(calibration)
        if job.status == "failed" and job.error:
            raise error_of(job.error.model_dump(), 422)
        raise Conflict("cancelled", job.error.detail if job.error else "The job was cancelled.")

    def cancel(self, calibration: str) -> CalibrationInfo:
        return self._ask(CalibrationInfo, "POST", route("calibrations", calibration, "cancel"))

    def result(self, calibration: str) -> CalibrationResult:
        return self._ask(CalibrationResult, "GET", route("calibrations", calibration, "result"))

    def download(
        self, calibration: str, part: Literal["report", "items.csv", "abilities", "draws"]
    ) -> bytes:
        """The report as HTML, or a table as CSV."""
        return self.request("GET", route("calibrations", calibration, part)).content

    def preview(self, calibration: str, accept: Sequence[str] = ()) -> Preview:
        path = route("calibrations", calibration, "preview")
        return self._ask(Preview, "GET", path, {"accept": list(accept)})

    def impact(self, dataset: str, query: ImpactQuery) -> DatasetImpact:
        """How a dataset's scores differ under another version, or under a calibration."""
        return self._ask(DatasetImpact, "GET", route("datasets", dataset, "impact"), chosen(query))

    def publish(
        self, calibration: str, accept: Sequence[str] = (), activate: bool = True
    ) -> Published:
        path = route("calibrations", calibration, "publish")
        return self._ask(Published, "POST", path, json={"accept": [*accept], "activate": activate})

    def score(self, bank: str, person: ScoreRequest | Mapping[str, Any]) -> ScoreAnswer:
        body = chosen(person) if isinstance(person, ScoreRequest) else dict(person)
        return self._ask(ScoreAnswer, "POST", route("banks", bank, "scores"), json=body)

    def score_batch(
        self, bank: str, persons: Sequence[Mapping[str, Any]], **options: Any
    ) -> BatchAnswer:
        body = options | {"persons": list(persons)}
        return self._ask(BatchAnswer, "POST", route("banks", bank, "scores", "batch"), json=body)

    def score_file(
        self,
        bank: str,
        file: File,
        reading: ReadOptions | None = None,
        scoring: ScoringOptions | None = None,
        as_json: bool = False,
        warn: Callable[[str], object] = warnings.warn,
    ) -> bytes:
        """The scores as CSV, or as the JSON of a `BatchAnswer`. `warn` gets the file's warnings."""
        path, query = route("banks", bank, "scores", "batch"), chosen(reading) | chosen(scoring)
        accept = "application/json" if as_json else "text/csv"
        answer = self.request("POST", path, query, **_sending(file, accept))
        for warning in decode_warnings(answer.headers.get(WARNINGS, "")):
            warn(warning)
        return answer.content

    def gradebook(
        self, dataset: str, options: GradebookOptions, scoring: ScoringOptions | None = None
    ) -> Gradebook:
        """A dataset's scores as the CSV that Moodle or Canvas imports."""
        path = route("datasets", dataset, "gradebook")
        answer = self.request("GET", path, chosen(options) | chosen(scoring))
        return Gradebook(answer.content, int(answer.headers["Persons-Left-Out"]))

    def create_key(self, name: str, role: Role, banks: Sequence[str] | None = None) -> NewKey:
        body = {"name": name, "role": role, "banks": banks}
        return self._ask(NewKey, "POST", route("keys"), json=body)

    def keys(self) -> list[KeyInfo]:
        return list(self._all(KeyInfo, route("keys")))

    def revoke_key(self, key_id: str) -> None:
        self.request("DELETE", route("keys", key_id))

    def audit(self, bank: str | None = None) -> Iterator[AuditEntry]:
        """Newest first."""
        return self._all(AuditEntry, route("audit"), bank=bank)


def _document(bank: Bank | Mapping[str, Any]) -> dict[str, Any]:
    return bank.model_dump(mode="json", exclude_none=True) if isinstance(bank, Bank) else dict(bank)


def _sending(file: File, accept: str = "application/json") -> dict[str, Any]:
    # A stream goes out in pieces. Given whole, httpx copies what is left after every write.
    return {
        "content": BytesIO(file if isinstance(file, bytes) else Path(file).read_bytes()),
        "headers": {"Content-Type": "application/octet-stream", "Accept": accept},
    }
