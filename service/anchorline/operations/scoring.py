"""Finding the scorer of a bank version. Scoring stores nothing."""

from anchorline.bank.document import Bank
from anchorline.files.options import ReadOptions
from anchorline.files.responses import read_responses
from anchorline.operations.access import Actor
from anchorline.operations.banks import load_version, no_such_bank, no_such_version
from anchorline.operations.context import Context
from anchorline.operations.offload import offload, presumed_size
from anchorline.scoring.requests import ScoringOptions
from anchorline.scoring.scorer import Scorer
from anchorline.scoring.sheet import ScoreSheet
from anchorline.store.database import unreachable


def scorer_in_memory(
    context: Context, actor: Actor, bank_id: str, version: int | None
) -> Scorer | None:
    """The scorer, if it can be had without waiting."""
    actor.require_bank(bank_id)
    version = version or _active_version(context, bank_id)
    return context.scorers.peek(bank_id, version) if version else None


def get_scorer(context: Context, actor: Actor, bank_id: str, version: int | None = None) -> Scorer:
    """The scorer of a pinned version, or of the active one."""
    if scorer := scorer_in_memory(context, actor, bank_id, version):
        return scorer
    context.directory.catch_up()
    if context.directory.cut_off:
        if scorer := scorer_in_memory(context, actor, bank_id, version):
            return scorer
        raise unreachable()
    snapshot = context.directory.snapshot
    if bank_id not in snapshot.active:
        raise no_such_bank(bank_id)
    number = version or snapshot.active[bank_id]
    if number > snapshot.latest[bank_id]:
        raise no_such_version(bank_id, number)

    def build() -> Scorer:
        with context.read() as connection:
            bank = load_version(connection, bank_id, number)
        scorer = Scorer(bank, number)
        scorer.warm()
        return scorer

    return context.scorers.get(bank_id, number, build)


def score_file(
    context: Context,
    actor: Actor,
    bank_id: str,
    data: bytes,
    reading: ReadOptions,
    scoring: ScoringOptions,
) -> ScoreSheet:
    scorer = get_scorer(context, actor, bank_id, scoring.version)
    size = presumed_size(data)
    return offload(_score_file, size, context, scorer.bank, scorer.version, data, reading, scoring)


def _score_file(
    context: Context,
    bank: Bank,
    version: int,
    data: bytes,
    reading: ReadOptions,
    scoring: ScoringOptions,
) -> ScoreSheet:
    """Needs no database, even in a process that has no scorer yet."""
    scorer = context.scorers.peek(bank.id, version) or Scorer(bank, version)
    upload = read_responses(data, bank, reading, "scoring")
    return scorer.score_file(upload.responses, scoring, upload.summary.warnings)


def _active_version(context: Context, bank_id: str) -> int | None:
    if context.directory.usable(context.settings.stale_active_seconds):
        return context.directory.snapshot.active.get(bank_id)
    return None
