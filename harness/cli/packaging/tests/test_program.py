"""What each platform's binary must do with processes, sockets and files."""

import json
import shlex
import socket
import subprocess

import pytest

SERVER = ["${mcprove}", "serve"]
OPENING = {
    "jsonrpc": "2.0",
    "id": 1,
    "method": "initialize",
    "params": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}},
}


@pytest.fixture(scope="session")
def program(request):
    line = request.config.getoption("--program")
    return shlex.split(line) if line else [request.getfixturevalue("python_project").which("mcprove")]


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "a folder é"
    path.mkdir()
    return path


@pytest.fixture
def mcprove(program, folder):
    def run(*args, status=0):
        done = subprocess.run(
            [*program, *args], cwd=folder, input="", capture_output=True, encoding="utf-8", errors="replace", check=False
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def passed(folder):
    results = json.loads((folder / "report.json").read_bytes())["results"]
    return [result for result in results if result["outcome"] == "pass"]


def test_the_reference_server_passes_check(mcprove, folder):
    mcprove("check", "--reference", "--json", "report.json")
    assert {result["transport"] for result in passed(folder)} >= {"stdio", "http"}
    assert len({result["id"] for result in passed(folder)}) > 100


def test_verify_finds_the_writes_that_a_kill_loses(mcprove, folder):
    rule = "no-lost-writes.after-restart"
    command = ["verify", "scenarios/contracts/history.yaml", "--rounds", "1", "--revision", "2025-11-25", "--reference"]
    mcprove(*command, "--json", "report.json")
    assert rule in {result["id"] for result in passed(folder)}
    assert f"error[{rule}]" in mcprove(*command, "--transport", "stdio", "--defect", "ack-before-commit", status=1)


def test_the_proxy_relays_and_records(program, mcprove, folder):
    command = [*program, "proxy", "--record", "talk.jsonl", "--", *SERVER]
    with subprocess.Popen(command, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as proxy:
        proxy.stdin.write(json.dumps(OPENING).encode() + b"\n")
        proxy.stdin.flush()
        assert json.loads(proxy.stdout.readline())["result"]["protocolVersion"] == "2025-11-25"
        # A recording can be read while it is made.
        assert (folder / "talk.jsonl").read_bytes().startswith(b'{"transcript"')
    assert proxy.returncode == 0
    assert b"serverInfo" in (folder / "talk.jsonl").read_bytes()


def test_a_server_behind_the_shell_starts_with_no_environment_and_is_stopped(mcprove):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    start = f'"${{mcprove}}" serve --port {port} --scratch "${{scratch}}/a b"'
    assert "designer_" in mcprove("tools", "--clear-env", "--url", f"http://127.0.0.1:{port}/mcp", "--start", start)
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", port))


def test_a_script_on_the_path_is_found_by_its_bare_name(mcprove, folder):
    """As `npx` is, which on Windows is `npx.cmd`."""
    scripts = folder / "scripts"
    scripts.mkdir()
    (scripts / "launch.cmd").write_bytes(b'@"%PROGRAM%" %*\r\n')
    (scripts / "launch").write_bytes(b'#!/bin/sh\nexec "$PROGRAM" "$@"\n')
    (scripts / "launch").chmod(0o755)
    target = ["--scratch-from", "scripts", "--env", "PATH=${scratch}", "--env", "PROGRAM=${mcprove}"]
    assert "designer_" in mcprove("tools", *target, "--", "launch", "serve", "--scratch", "${scratch}/a b")


def test_a_failure_in_a_file_with_crlf_is_reported_with_a_portable_path(mcprove, folder):
    (folder / "own").mkdir()
    lines = ["scenario: 1", "steps:", "  - request: { method: tools/list }", "    expect: { $.tools: { length: 0 } }"]
    (folder / "own" / "empty.yaml").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    mcprove("run", "own", "--sarif", "report.sarif", "--", *SERVER, status=1)
    result = json.loads((folder / "report.sarif").read_bytes())["runs"][0]["results"][0]
    assert result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "own/empty.yaml"
