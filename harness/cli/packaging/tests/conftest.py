"""Tests of what users install. `--packages OUT` names the output of `build`; `--program` names a bare binary."""

import os
import shutil
import subprocess
import sysconfig
import venv
from dataclasses import dataclass
from pathlib import Path

import pytest


def pytest_addoption(parser):
    parser.addoption("--packages", type=Path, help="the folder that harness/cli/packaging/build filled")
    parser.addoption("--program", help="a command line for test_program.py, such as 'wine mcprove.exe'")


@dataclass
class Project:
    """A user's folder, and the programs that are on their path there."""

    folder: Path
    programs: list[Path]

    @property
    def env(self):
        inherited = [part for part in os.environ["PATH"].split(os.pathsep) if not shutil.which("cargo", path=part)]
        # A system's Rust shares its folder with Node and the shell.
        kept = [str(Path(shutil.which(name)).parent) for name in ("node", "bash")]
        return {**os.environ, "PATH": os.pathsep.join([*map(str, self.programs), *inherited, *kept])}

    def which(self, name):
        return shutil.which(name, path=self.env["PATH"])

    def run(self, program, *args, status=0):
        """Returns all that the program printed."""
        done = subprocess.run(
            [self.which(program), *args],
            cwd=self.folder,
            env=self.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            check=False,
        )
        assert done.returncode == status, done.stdout
        return done.stdout


@pytest.fixture(scope="session")
def packages(request):
    folder = request.config.getoption("--packages")
    assert folder, "give --packages OUT"
    return folder.resolve()


@pytest.fixture(scope="session")
def python_project(tmp_path_factory, packages):
    folder = tmp_path_factory.mktemp("python project")
    venv.create(folder / ".venv", with_pip=True, symlinks=os.name != "nt")
    project = Project(folder, [Path(sysconfig.get_path("scripts", "venv", {"base": str(folder / ".venv")}))])
    project.run("python", "-m", "pip", "install", "--no-index", "--find-links", packages, "mcprove")
    return project


@pytest.fixture(scope="session")
def node_project(tmp_path_factory, packages):
    folder = tmp_path_factory.mktemp("node project")
    (folder / "package.json").write_text('{"type": "module"}')
    project = Project(folder, [folder / "node_modules" / ".bin"])
    project.run("npm", "install", "--offline", "--ignore-scripts", *packages.glob("*.tgz"))
    return project
