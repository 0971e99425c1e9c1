"""Does one job on the reference server through the Python SDK, and prints the design's id."""

import asyncio
import json
import sys
from pathlib import Path
from typing import Any

from mcp import Client

Json = dict[str, Any]


async def call(client: Client, tool: str, **arguments: object) -> Json:
    result = await client.call_tool(tool, arguments)
    envelope: Json = result.structured_content
    assert not result.is_error, envelope
    return envelope


async def delete_and_reroute(client: Client, net: str) -> None:
    asked = await call(client, "pcb_delete_routing", nets=[net], reason="to lay it again")
    assert asked["status"] == "pending", asked
    decided = await call(client, "assistant_await_proposal", proposalId=asked["proposal"]["id"])
    assert decided["status"] == "applied", decided
    assert (await call(client, "designer_run_drc"))["data"]["drc"]["unconnected"] > 0
    routed = await call(client, "pcb_autoroute", nets=[net], timeSeconds=240)
    assert routed["data"]["drc"]["unconnected"] == 0, routed


async def build(client: Client) -> None:
    blinker = json.loads(Path(__file__).with_name("blinker.json").read_text())
    await call(client, "designer_create_design", name="Blinker", widthMm=32, heightMm=24)
    await call(client, "compile_circuit", **blinker["circuit"])
    await call(client, "pcb_place_footprints", moves=blinker["moves"])
    await call(client, "pcb_route", **{"from": "R3.2", "to": "D1.2"})
    await call(client, "pcb_autoroute", timeSeconds=240)
    await call(client, "pcb_add_zone", **blinker["pour"])
    assert (await call(client, "designer_verify_build"))["data"]["passed"]
    await delete_and_reroute(client, "TIMING")
    report = await call(client, "designer_run_drc")
    assert report["data"]["drc"]["clean"], report


async def reroute(client: Client) -> None:
    before = await call(client, "designer_import_board", path="pic_programmer/pic_programmer.kicad_pcb")
    await delete_and_reroute(client, "/CLOCK-RB6")
    after = await call(client, "designer_run_drc")
    assert after["data"]["drc"]["raw"] <= before["data"]["drc"]["raw"], after


async def main(job: str, url: str) -> None:
    async with Client(url) as client:
        assert client.protocol_version == "2026-07-28"
        await {"build": build, "reroute": reroute}[job](client)
        print((await call(client, "designer_get_design_summary"))["data"]["designId"])


asyncio.run(main(*sys.argv[1:]))
