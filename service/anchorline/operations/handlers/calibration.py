"""The job that runs a calibration."""

from anchorline.calibration.run import calibrate
from anchorline.irt.arrays import Progress
from anchorline.operations.banks import load_version
from anchorline.operations.calibrations import load_calibration, load_study
from anchorline.operations.context import Context, Transaction
from anchorline.operations.jobs import Job, Save
from anchorline.store.blobs import put_blob


def run(context: Context, job: Job, progress: Progress) -> Save:
    with context.read() as connection:
        info = load_calibration(connection, job.id)
        bank = load_version(connection, info.bank, info.bank_version)
    made = calibrate(load_study(context, bank, info.datasets, info.options), progress)
    parts = {"result": made.result.model_dump_json().encode(), **made.attachments}

    def save(transaction: Transaction) -> None:
        for name, data in parts.items():
            put_blob(transaction.connection, job.id, name, data)

    return save
