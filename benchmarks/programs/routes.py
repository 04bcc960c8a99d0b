"""Two FastAPI routes to measure ours against. It prints its port, then serves.

`/empty` only validates the body. `/mirt`, where PyPI mirt is installed, also scores it.
"""

import json
import socket
import sys
from functools import cache
from pathlib import Path

import numpy as np
import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel

app = FastAPI()


class Request(BaseModel):
    booklet: str
    responses: dict[str, int | None]


@app.post("/empty")
async def empty(request: Request):
    return {"answered": len(request.responses)}


@cache
def _booklet_model(names: tuple[str, ...]):
    from benchmarks.programs.pypi_mirt import known_model

    items = {item["id"]: item for item in json.loads(Path(sys.argv[1]).read_text())["items"]}
    a, b = np.array([[items[name]["a"], items[name]["b"]] for name in names]).T
    return known_model("2pl", a, b[:, None])


@app.post("/mirt")
async def score(request: Request):
    import mirt

    scores = [-1 if score is None else score for score in request.responses.values()]
    found = mirt.fscores(_booklet_model(tuple(request.responses)), np.array([scores]))
    return {"theta": found.theta.item(), "se": found.standard_error.item()}


if __name__ == "__main__":
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
