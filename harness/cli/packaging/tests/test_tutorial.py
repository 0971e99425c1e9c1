"""The tutorial and the guide to test suites, followed word for word in an empty folder. They install the SDKs."""

import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

DOCS = Path(__file__).resolve().parents[4] / "docs"

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the tutorial's commands are for a Unix shell")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"), flags=re.MULTILINE | re.DOTALL)


@dataclass
class Language:
    # Which of the tutorial's `sh` and `diff` blocks are its own.
    position: int
    server: tuple[str, str]
    words: dict[str, str]
    suite: tuple[str, str]
    run_suite: str


TYPESCRIPT = Language(0, ("ts", "server.ts"), {}, ("js", "protocol.test.js"), "node --test")
PYTHON = Language(
    1,
    ("python", "server.py"),
    {"npx mcprove": "mcprove", "node --import tsx server.ts": "python server.py"},
    ("python", "test_protocol.py"),
    "pip install -q pytest && pytest",
)


@dataclass
class Reader:
    language: Language
    folder: Path
    packages: Path

    def shell(self, script):
        programs = [self.folder / ".venv" / "bin", Path(sys.executable).parent, os.environ["PATH"]]
        env = {**os.environ, "DIST": str(self.packages), "PATH": os.pathsep.join(map(str, programs))}
        env |= {"npm_config_prefer_offline": "true", "npm_config_audit": "false"}
        command = [shutil.which("bash"), "-ec", f"exec 2>&1 </dev/null\n{script}"]
        return subprocess.run(command, cwd=self.folder, env=env, capture_output=True, encoding="utf-8", check=False)

    def follow(self, console):
        """Runs each command of a block, and looks for the lines that are shown under it."""
        for step in re.split(r"^\$ ", console, flags=re.MULTILINE)[1:]:
            command, *shown = step.splitlines()
            for word, own in self.language.words.items():
                command = command.replace(word, own)
            done = self.shell(command)
            assert done.returncode == int("failed: …" in shown), done.stdout
            for line in shown:
                assert line.removesuffix(" …") in done.stdout


@pytest.fixture(params=[TYPESCRIPT, PYTHON], ids=["typescript", "python_sdk"])
def reader(request, tmp_path, packages):
    reader = Reader(request.param, tmp_path, packages)
    installed = reader.shell(blocks("tutorial.md", "sh")[reader.language.position])
    assert installed.returncode == 0, installed.stdout
    return reader


def patched(source, diff):
    for old, new in re.findall(r"((?:^-.*\n)+)((?:^\+.*\n)+)", diff, flags=re.MULTILINE):
        old, new = (re.sub(r"^.", "", lines, flags=re.MULTILINE) for lines in (old, new))
        assert old in source
        source = source.replace(old, new)
    return source


def test_the_tutorial_ends_with_a_gate_that_catches_the_bug(reader):
    fence, name = reader.language.server
    [faulty] = blocks("tutorial.md", fence)
    fixed = patched(faulty, blocks("tutorial.md", "diff")[reader.language.position])
    for source, console in zip([faulty, faulty, fixed, fixed, faulty], blocks("tutorial.md", "console"), strict=True):
        (reader.folder / name).write_text(source)
        reader.follow(console)


def test_the_guides_suite_passes_and_then_shows_noise_on_stdout(reader):
    fence, name = reader.language.server
    [server] = blocks("tutorial.md", fence)
    suite_fence, suite_name = reader.language.suite
    (reader.folder / suite_name).write_text(blocks("test-suites.md", suite_fence)[0])
    noise = 'console.log("Starting");\n' if fence == "ts" else 'print("Starting", flush=True)\n'
    for source, status, text in [(server, 0, "pass"), (noise + server, 1, "error[stdio.stdout.clean]")]:
        (reader.folder / name).write_text(source)
        done = reader.shell(reader.language.run_suite)
        assert (done.returncode, text in done.stdout) == (status, True), done.stdout
