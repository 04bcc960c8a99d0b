"""The estimation methods, by the name that the `method` option gives."""

from typing import Protocol

from anchorline.calibration import cml, em, mcmc
from anchorline.calibration.design import ScaleStudy
from anchorline.calibration.estimate import Estimate
from anchorline.calibration.options import CalibrationOptions
from anchorline.calibration.study import Study
from anchorline.irt.arrays import Progress
from anchorline.irt.em.review import Review


class Method(Protocol):
    def check(self, study: Study) -> None:
        """Raise Invalid if the method does not suit the models, the options or the design."""

    def estimate(
        self, study: ScaleStudy, options: CalibrationOptions, reviewed: Review, progress: Progress
    ) -> Estimate:
        """`reviewed` is the EM fit, which has settled the anchors that stay fixed."""


METHODS: dict[str, Method] = {"em": em, "cml": cml, "mcmc": mcmc}
