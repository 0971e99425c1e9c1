"""Runs mcprove from a server's own tests."""

import importlib.metadata
import json
import os
import subprocess
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Literal, TypedDict

__all__ = ["Report", "Result", "assert_passes"]


class Result(TypedDict):
    """What was found about one rule, for one revision, transport and subject."""

    id: str
    revision: str
    level: Literal["must", "should", "note"]
    severity: Literal["error", "warning", "note"]
    outcome: Literal["pass", "fail", "skip", "inconclusive"]
    target: str
    transport: str
    subject: str | None
    message: str
    replay: str | None


class Report(TypedDict):
    """The report that `--json` writes."""

    format: int
    results: list[Result]


def _binary_path() -> str:
    """The program that this wheel installed, which is not on PATH unless its environment is active."""
    for file in importlib.metadata.files("mcprove") or []:
        if file.name in ("mcprove", "mcprove.exe"):
            return str(file.locate())
    raise FileNotFoundError("the mcprove package has lost its program; install it again")


def assert_passes(
    command: str,
    *args: str | os.PathLike[str],
    cwd: str | os.PathLike[str] | None = None,
    env: Mapping[str, str] | None = None,
) -> Report:
    """Runs a command that gives a verdict, such as `check`, `verify`, `fuzz`, `run` or `gate`.

    Unless it passes, this raises an `AssertionError` that holds the findings. `env` adds to this process's variables.

        assert_passes("check", "--", sys.executable, "server.py")
    """
    # pytest then shows the caller's line, and not this function.
    __tracebackhide__ = True
    with tempfile.TemporaryDirectory(prefix="mcprove-") as folder:
        path = Path(folder, "report.json")
        with subprocess.Popen(
            [_binary_path(), command, "--json", path, *args],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
        ) as process:
            try:
                output, _ = process.communicate()
            finally:
                # If the test times out, mcprove must get to stop its server, which a kill would leave running.
                process.terminate()
        if process.returncode != 0:
            raise AssertionError(f"mcprove {command} ended with status {process.returncode}\n\n{output}")
        report: Report = json.loads(path.read_bytes())
        return report
