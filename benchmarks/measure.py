"""Time and memory, measured the same way for every program."""

import os
import platform
import re
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from pathlib import Path
from statistics import median

import psutil


def occasion() -> str:
    """The date and the machine."""
    cpuinfo, processor = Path("/proc/cpuinfo"), platform.machine()
    if cpuinfo.exists() and (model := re.search(r"model name\s*: (.*)", cpuinfo.read_text())):
        processor = f"{model[1]} {'with' if 'avx512f' in model.string else 'without'} AVX-512"
    return (
        f"{date.today()}: {os.cpu_count()} cores of {processor}, "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, {platform.system()}, "
        f"Python {platform.python_version()}"
    )


def wants_more(times: Sequence[float]) -> bool:
    """A job runs seven times or for a second, whichever is more, until three seconds are spent."""
    return (len(times) < 7 or sum(times) < 1) and sum(times) < 3


def once(job: Callable[[], object]) -> float:
    start = time.perf_counter()
    job()
    return time.perf_counter() - start


def timed(job: Callable[[], object]) -> float:
    """The median seconds of a job."""
    times: list[float] = []
    while wants_more(times):
        times.append(once(job))
    return median(times)


def peak_memory(pid: int) -> int:
    """The most resident bytes that a living process has held; 0 where there is no /proc."""
    try:
        found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    except OSError:
        return 0
    return int(found[1]) * 1024 if found else 0


@contextmanager
def watching_memory(pid: int) -> Iterator[Callable[[], int]]:
    """Gives the highest peak so far among a process and its descendants, which may come and go."""
    peaks, done = [], threading.Event()

    def look() -> int:
        family = [pid, *(child.pid for child in psutil.Process(pid).children(recursive=True))]
        peaks.append(max(map(peak_memory, family)))
        return max(peaks)

    def watch() -> None:
        while not done.wait(0.1):
            look()

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield look
    finally:
        done.set()
        watcher.join()
