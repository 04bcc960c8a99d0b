"""What jobs do: one module for each kind of job, named after it, with a function `run`.

`run(context, job, progress)` works outside any transaction, and may return a function that
saves what it made. It raises an AnchorlineError to fail the job, or RunAgain to postpone it.
"""

import importlib
import pkgutil
from collections.abc import Callable

from anchorline.operations.context import Context
from anchorline.operations.jobs import Job, Save

Handler = Callable[[Context, Job, Callable[[float], None]], Save | None]


def find_handlers() -> dict[str, Handler]:
    return {
        module.name: importlib.import_module(f"{__name__}.{module.name}").run
        for module in pkgutil.iter_modules(__path__)
    }
