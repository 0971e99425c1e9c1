"""The steps of action.yml, as a runner would do them, with a folder in place of the releases."""

import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).resolve().parents[4]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text("utf-8"))
GATE = """config = 1
[servers.board]
reference = true
transport = "http"
revisions = ["2025-11-25"]
defects = ["origin-unchecked"]
"""


@pytest.fixture
def release(packages, tmp_path):
    [archive] = packages.glob("*.tar.gz")
    folder = tmp_path / "releases" / re.search(r"v[\d.]+\d", archive.name.rsplit("-", 1)[1])[0]
    folder.mkdir(parents=True)
    shutil.copy(archive, folder)
    shutil.copy(packages / "SHA256SUMS", folder)
    return folder


@pytest.fixture
def action(release, tmp_path):
    def run(**given):
        """Returns the last step that ran."""
        inputs = {name: own.get("default", "") for name, own in ACTION["inputs"].items()}
        inputs |= {"releases": release.parent.as_uri(), **given}
        runner = {"GITHUB_ACTION_PATH": ROOT, "RUNNER_TEMP": tmp_path}
        runner |= {name: tmp_path / name for name in ("GITHUB_PATH", "GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY")}
        for step in ACTION["runs"]["steps"]:
            env = {**os.environ, **{name: str(path) for name, path in runner.items()}}
            for name, expression in step["env"].items():
                env[name] = inputs.get(expression.strip("${} ").removeprefix("inputs."), "")
            command = [shutil.which("bash"), "-eo", "pipefail", "-c", step["run"]]
            done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, encoding="utf-8", check=False)
            if done.returncode != 0:
                break
        return done

    return run


def test_a_failed_gate_leaves_annotations_and_sarif_that_points_at_its_configuration(action, tmp_path):
    (tmp_path / "ci").mkdir()
    (tmp_path / "ci" / "gate.toml").write_text(GATE)
    done = action(config="ci/gate.toml")
    assert done.returncode == 1, done.stderr
    assert "::error" in done.stdout
    sarif = (tmp_path / "GITHUB_OUTPUT").read_text().strip().removeprefix("sarif=")
    results = json.loads((tmp_path / sarif).read_bytes())["runs"][0]["results"]
    places = {result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] for result in results}
    assert places == {"ci/gate.toml"}


def test_a_given_checksum_is_used_in_place_of_the_releases_own(action, release, tmp_path):
    sums = (release / "SHA256SUMS").read_text().splitlines()
    right = next(line.split()[0] for line in sums if line.endswith(".tar.gz"))
    assert "not the expected one" in action(checksum="0" * 64).stderr
    assert list((tmp_path / "mcprove").iterdir()) == []
    (release / "SHA256SUMS").unlink()
    # The gate has started, and finds no configuration.
    assert "mcprove.toml" in action(checksum=right.upper(), version=release.name).stderr


@pytest.mark.parametrize(("version", "message"), [("9.9.9", "cannot download"), ("latest", "write the version as")])
def test_a_version_that_is_no_release_is_refused(action, version, message):
    done = action(version=version)
    assert done.returncode == 2
    assert message in done.stderr
