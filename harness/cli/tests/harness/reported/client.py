"""A small client of 2025-11-25 with a switch for each public report in `reported.rs`: client.py FAULT URL

It reads only plain JSON replies, so it is tried on the cases that those reports are about.
"""

import json
import sys
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

FAULT, URL = sys.argv[1:]
headers = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
sent = []


def fetch(method, body=None):
    data = body and json.dumps({"jsonrpc": "2.0", **body}).encode()
    return build_opener(ProxyHandler({})).open(Request(URL, data, headers, method=method))


def ask(method, params):
    sent.append(method)
    response = fetch("POST", {"id": len(sent), "method": method, "params": params})
    if "mcp-session-id" in response.headers:
        headers["mcp-session-id"] = response.headers["mcp-session-id"]
    return json.load(response)["result"]


def connect():
    if FAULT != "stale-id-in-handshake":
        headers.pop("mcp-session-id", None)
    hello = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "reported", "version": "1"}}
    headers["mcp-protocol-version"] = ask("initialize", hello)["protocolVersion"]
    fetch("POST", {"method": "notifications/initialized"})
    try:
        fetch("GET")
    except HTTPError as refusal:
        if refusal.code == 404 and FAULT == "get-404-is-expiry":
            sys.exit("Error: not connected")


connect()
call = {"name": ask("tools/list", {})["tools"][0]["name"], "arguments": {}}
try:
    result = ask("tools/call", call)
except HTTPError as refusal:
    if refusal.code != 404 or FAULT == "no-new-session":
        sys.exit(f"Error: {refusal}")
    connect()
    result = ask("tools/call", call)
blocks = result["content"]
if result.get("isError") and FAULT == "first-error-block":
    blocks = blocks[:1]
if FAULT == "blob-needs-type" and any("blob" in block.get("resource", {}) and "mimeType" not in block["resource"] for block in blocks):
    sys.exit("Error: a type is required with Base64 data")
print(json.dumps(blocks))
if FAULT != "never-deletes":
    fetch("DELETE")
