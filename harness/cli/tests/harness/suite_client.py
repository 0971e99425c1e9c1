"""mcprove as the client of the official suite, which says in its variables how to log in: MCPROVE URL"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

mcprove, url = sys.argv[1:]
context = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
with tempfile.TemporaryDirectory() as folder:
    Path(folder, "call.yaml").write_text("scenario: 1\nsteps: [{ call: { tool: test-tool }, outcome: any }]\n")
    flags = ["--oauth-client-metadata", "https://conformance-test.local/client-metadata.json"]
    if "private_key_pem" in context:
        context["key"] = "key.pem"
        Path(folder, "key.pem").write_text(context["private_key_pem"])
    for name, flag in [("client_id", "--oauth-client"), ("client_secret", "--oauth-secret"), ("key", "--oauth-key")]:
        if name in context:
            flags += [flag, context[name]]
    if "client-credentials" in os.environ["MCP_CONFORMANCE_SCENARIO"]:
        flags += ["--oauth-grant", "client-credentials"]
    flags += ["--revision", os.environ.get("MCP_CONFORMANCE_PROTOCOL_VERSION", "2025-11-25")]
    with tempfile.TemporaryDirectory() as state:
        ran = subprocess.run([mcprove, "run", "call.yaml", "--url", url, *flags], cwd=folder, env={**os.environ, "XDG_STATE_HOME": state}, check=False)
# Status 1 is a verdict on the suite's server, which is not what is asked here.
sys.exit(ran.returncode == 2)
