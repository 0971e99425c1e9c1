"""The wheel and the npm packages, installed with no network and no Rust."""

import hashlib
import json
import os
import signal
import subprocess

import pytest

SOUND = ["--reference", "--transport", "http", "--revision", "2025-11-25"]
BROKEN = [*SOUND, "--defect", "origin-unchecked"]


def test_each_package_has_its_checksum(packages):
    listed = dict(reversed(line.split()) for line in (packages / "SHA256SUMS").read_text().splitlines())
    files = [file for file in packages.iterdir() if file.name != "SHA256SUMS"]
    assert len(files) == 4
    assert listed == {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in files}


def test_the_launcher_passes_on_the_exit_status(node_project):
    assert "tools succeeded" in node_project.run("mcprove", "check", *SOUND)
    node_project.run("mcprove", "check", *BROKEN, status=1)
    node_project.run("mcprove", "check", "--no-such-flag", status=2)


@pytest.mark.skipif(os.name == "nt", reason="a Windows console signals each of its processes itself")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_the_launcher_passes_on_stdio_and_signals(node_project, name):
    command = [node_project.which("mcprove"), "proxy", "--record", f"{name}.jsonl", "--", "${mcprove}", "serve"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, cwd=node_project.folder, stdin=pipe, stdout=pipe) as launcher:
        launcher.stdin.write(b'{"jsonrpc": "2.0", "id": 7, "method": "ping"}\n')
        launcher.stdin.flush()
        assert json.loads(launcher.stdout.readline())["id"] == 7
        launcher.send_signal(signal.Signals[name])
        # The pipe ends only when the program behind the launcher has ended too.
        assert launcher.stdout.read() == b""
    assert launcher.returncode >= 0
    assert "ping" in (node_project.folder / f"{name}.jsonl").read_text()


def test_the_python_helper_returns_a_report_or_raises_the_findings(python_project):
    call = "import sys, mcprove; print(len(mcprove.assert_passes('check', *sys.argv[1:])['results']))"
    assert int(python_project.run("python", "-c", call, *SOUND)) > 50
    printed = python_project.run("python", "-c", call, *BROKEN, status=1)
    assert "AssertionError: mcprove check ended with status 1" in printed
    assert "replay:" in printed


def test_the_node_helper_returns_a_report_or_rejects_with_the_findings(node_project):
    (node_project.folder / "helper.js").write_text(
        'import { assertPasses } from "mcprove";\n'
        'console.log(String((await assertPasses(["check", ...process.argv.slice(2)])).results.length));\n'
    )
    assert int(node_project.run("node", "helper.js", *SOUND)) > 50
    printed = node_project.run("node", "helper.js", *BROKEN, status=1)
    assert "mcprove check ended with status 1" in printed
    assert "replay:" in printed
