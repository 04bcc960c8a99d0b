"""Scoring requests over HTTP: as fast as they are answered, or at a steady rate."""

import asyncio
import json
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from anchorline.bank.document import Bank
from anchorline.simulation.sitting import SimulatedStudy
from benchmarks.peers import ROOT

CONNECTIONS = 16


@dataclass(frozen=True)
class Call:
    url: str
    body: dict
    key: str = "none"

    @property
    def headers(self) -> dict[str, str]:
        return {"Authorization": f"Bearer {self.key}", "Content-Type": "application/json"}

    def answer(self) -> dict:
        sent = httpx.post(self.url, json=self.body, headers=self.headers, trust_env=False)
        return sent.raise_for_status().json()


def one_person(study: SimulatedStudy) -> dict:
    """The request for the person who answered most."""
    row = int((study.responses.codes[:200] >= 0).sum(axis=1).argmax())
    scores = zip(study.responses.items, study.responses.codes[row].tolist(), strict=True)
    answers = {name: score for name, score in scores if score >= 0}
    return {"booklet": study.responses.booklets[row], "responses": answers}


def peak_rate(call: Call, seconds: int) -> float:
    """Requests a second, by wrk, after a second of warming up."""
    script = ['wrk.method = "POST"', f"wrk.body = [[{json.dumps(call.body)}]]"]
    script += [f'wrk.headers["{name}"] = "{value}"' for name, value in call.headers.items()]
    with TemporaryDirectory() as folder:
        lua = Path(folder, "post.lua")
        lua.write_text("\n".join(script))
        for length in (1, seconds):
            command = ["wrk", "-t1", f"-c{CONNECTIONS}", f"-d{length}s", "-s", str(lua), call.url]
            printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    if "Non-2xx" in printed or "Socket errors" in printed:
        raise RuntimeError(f"Requests failed:\n{printed}")
    return float(re.search(r"Requests/sec:\s*(\S+)", printed)[1])


def latencies(call: Call, rate: float, seconds: float) -> list[float]:
    """Seconds from when each request was due, so that a stall counts against all who wait."""
    url, body = httpx.URL(call.url), json.dumps(call.body)
    headers = call.headers | {"Host": url.host, "Content-Length": len(body)}
    lines = [f"POST {url.path} HTTP/1.1", *(f"{k}: {v}" for k, v in headers.items()), "", body]
    request, waits = "\r\n".join(lines).encode(), []

    async def connection(due: float) -> None:
        # Plain streams, because an HTTP library would take more of the machine than the service.
        reader, writer = await asyncio.open_connection(url.host, url.port)
        for _ in range(round(seconds * rate / CONNECTIONS)):
            await asyncio.sleep(due - time.perf_counter())
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            if not head.startswith(b"HTTP/1.1 200"):
                raise RuntimeError(head.decode())
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            waits.append(time.perf_counter() - due)
            due += CONNECTIONS / rate
        writer.close()

    async def together() -> None:
        start = time.perf_counter() + 0.1
        await asyncio.gather(*(connection(start + c / rate) for c in range(CONNECTIONS)))

    asyncio.run(together())
    return waits


@contextmanager
def reference_routes(python: str, bank: Bank) -> Iterator[str]:
    """The URL of `programs.routes`, run by the given interpreter."""
    with TemporaryDirectory() as folder:
        document = Path(folder, "bank.json")
        document.write_text(bank.model_dump_json())
        command = [python, "-m", "benchmarks.programs.routes", str(document)]
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
            try:
                yield f"http://127.0.0.1:{int(process.stdout.readline())}"
            finally:
                process.terminate()
