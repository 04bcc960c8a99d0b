"""The scores of a dataset as a file for an LMS's gradebook."""

from anchorline.files.lms.gradebook import (
    Gradebook,
    GradebookOptions,
    graded_scale,
    write_gradebook,
)
from anchorline.operations.access import Actor
from anchorline.operations.context import Context
from anchorline.operations.datasets import get_dataset, load_responses
from anchorline.operations.scoring import get_scorer
from anchorline.scoring.requests import ScoringOptions


def dataset_gradebook(
    context: Context,
    actor: Actor,
    dataset_id: str,
    options: GradebookOptions,
    scoring: ScoringOptions,
) -> Gradebook:
    scorer = get_scorer(
        context, actor, get_dataset(context, actor, dataset_id).bank, scoring.version
    )
    scale = graded_scale(scorer.bank, options)
    responses = load_responses(context, dataset_id)
    scores = scorer.score_file(responses, scoring).fields(scale.id)
    return write_gradebook(scorer.bank, responses.persons, responses.columns, scores, options)
