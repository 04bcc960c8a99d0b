"""The scores of a dataset as a file for an LMS's gradebook."""

from anchorline.errors import Invalid, quoted
from anchorline.files.lms.gradebook import (
    Gradebook,
    GradebookOptions,
    graded_scale,
    write_gradebook,
)
from anchorline.files.responses import UploadSummary
from anchorline.operations.access import Actor
from anchorline.operations.context import Context
from anchorline.operations.datasets import get_dataset, load_responses
from anchorline.operations.scoring import get_scorer
from anchorline.scoring.requests import ScoringOptions


def _require_ids(dataset: UploadSummary, match: str | None) -> None:
    """An LMS would take the numbers of a file's rows for the ids of other students."""
    if dataset.person_column is None and not match:
        detail = (
            "The dataset has no person ids, only row numbers. Name the column by which the LMS "
            f"knows a person with the option 'match', among {quoted(dataset.columns)}."
        )
        raise Invalid("person_column_required", detail)


def dataset_gradebook(
    context: Context,
    actor: Actor,
    dataset_id: str,
    options: GradebookOptions,
    scoring: ScoringOptions,
) -> Gradebook:
    dataset = get_dataset(context, actor, dataset_id)
    _require_ids(dataset, options.match)
    scorer = get_scorer(context, actor, dataset.bank, scoring.version)
    scale = graded_scale(scorer.bank, options)
    responses = load_responses(context, dataset_id)
    scores = scorer.score_file(responses, scoring).fields(scale.id)
    return write_gradebook(scorer.bank, responses.persons, responses.columns, scores, options)
