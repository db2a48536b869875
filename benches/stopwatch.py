"""Time an entrant in a forked process, which shares the data and can be killed. Linux only."""

import ctypes
import multiprocessing
import os
import re
import time
import warnings
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from .problem import Answer

# Fits of a millisecond are noisy, so repeats go on until they have taken this many seconds.
MIN_REPEAT_SECONDS = 0.05


class Run(NamedTuple):
    """The best time, and the last repeat's peak memory in bytes beyond what it started with."""

    seconds: float
    memory: int
    answer: Answer


class Failed(Exception):
    """The entrant raised an error or crashed."""


class Stopwatch:
    """A context manager around one entrant's process."""

    def __init__(self, entrant, problem):
        # Done before the fork, so that it is done once for all contests.
        try:
            with warnings.catch_warnings(action="ignore"):
                import_module(entrant.module)
                entrant.compile()
        except ImportError as error:
            raise Failed(f"cannot be imported: {error}") from error
        context = multiprocessing.get_context("fork")
        self.pipe, other_end = context.Pipe()
        self.process = context.Process(
            target=serve, args=(entrant, problem, other_end), daemon=True
        )
        self.process.start()
        other_end.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.join()
        self.pipe.close()

    def run(self, tol, *, repeats=1, cap=None):
        """A `Run`, or None if a fit passed `cap` seconds, after which this stopwatch is useless."""
        self.pipe.send((tol, repeats))
        while (message := self.receive()) == "started":
            if not self.pipe.poll(cap):
                return None
            self.receive()
        return message

    def receive(self):
        try:
            message = self.pipe.recv()
        except EOFError, ConnectionResetError:
            raise Failed("its process died") from None
        if isinstance(message, Failed):
            raise message
        return message


def serve(entrant, problem, pipe):
    """The child's side: for each request, "started" and "ended" around every fit, then a `Run`."""
    warnings.simplefilter("ignore")
    # Some peers print from C, which would land in the middle of the table.
    silence = os.open(os.devnull, os.O_WRONLY)
    os.dup2(silence, 1)
    os.dup2(silence, 2)
    try:
        table = entrant.form(problem)
        while True:
            tol, repeats = pipe.recv()
            times = []
            while len(times) < repeats or (repeats > 1 and sum(times) < MIN_REPEAT_SECONDS):
                resident = reset_peak_memory()
                pipe.send("started")
                start = time.perf_counter()
                answer = entrant.fit(table, problem, tol)
                times.append(time.perf_counter() - start)
                pipe.send("ended")
            pipe.send(Run(min(times), max(0, memory("VmHWM") - resident), answer))
    except Exception as error:
        pipe.send(Failed(f"{type(error).__name__}: {error}"))


def reset_peak_memory():
    """Start a new peak and return the present size, without freed memory that a fit could reuse."""
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    return memory("VmRSS")


def memory(field):
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])
