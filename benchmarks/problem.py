"""A job on arrays, in a form that every program can read."""

import json
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Literal

import numpy as np

from anchorline.bank.blanks import item_scores
from anchorline.bank.layout import Layout
from anchorline.irt.arrays import Codes, Indices
from anchorline.irt.item import ItemModel
from anchorline.responses.scored import score_responses
from anchorline.simulation.sitting import SimulatedStudy

Task = Literal["fit", "cml", "mcmc", "score"]
GUESS_PRIOR = (5.0, 17.0)


@dataclass(frozen=True, eq=False)
class Problem:
    task: Task
    items: list[ItemModel]
    codes: Codes
    group: Indices
    anchors: list[int] = field(default_factory=list)
    population: str = "normal"
    method: str = "eap"
    standard_errors: bool = False

    @classmethod
    def of(cls, task: Task, study: SimulatedStudy, **options) -> Problem:
        """The study's first scale, after the blank rule. Scoring gets the true parameters."""
        bank = study.truth if task == "score" else study.bank
        scale = bank.scales[0]
        columns = [j for j, item in enumerate(bank.items) if item.scale == scale.id]
        scored = score_responses(bank, Layout(bank), study.responses, bank.blanks)
        codes = np.maximum(item_scores(scored.codes.take(columns, axis=1)), -1)
        items = [bank.items[j].item_model(scale.D) for j in columns]
        items = [item if item.thresholds else replace(item, slope=1.0) for item in items]
        group = np.zeros(len(codes), np.intp)
        if "group" in study.responses.columns:
            group = study.responses.columns["group"].rank("dense").to_numpy().astype(np.intp) - 1
        anchors = [j for j, item in enumerate(items) if item.thresholds]
        return cls(task, items, codes, group, anchors, **options)

    def write(self, folder: Path) -> None:
        self.codes.tofile(folder / "codes.bin")
        self.group.astype(np.int32).tofile(folder / "group.bin")
        plain = {key: value for key, value in vars(self).items() if key not in ("codes", "group")}
        plain |= {"items": [asdict(item) for item in self.items], "guess_prior": GUESS_PRIOR}
        (folder / "problem.json").write_text(json.dumps(plain))
