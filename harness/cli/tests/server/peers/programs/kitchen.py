"""A kitchen's order rail on the Python SDK, which shares no name or shape with the reference server.

usage: kitchen.py [FAULT] [PORT]
"""

import asyncio
import sys
from dataclasses import dataclass

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError

FAULT = next((word for word in sys.argv[1:] if not word.isdigit()), None)
PORT = next((int(word) for word in sys.argv[1:] if word.isdigit()), None)
PAGE = 3


@dataclass
class Sweep:
    """A wish to replace all of a waiter's tickets with one."""

    dish: str
    seen: int
    is_open: bool = True


@dataclass
class Rail:
    """One waiter's tickets and sweeps. Each waiter numbers both from 0."""

    tickets: list[str]
    stamps: dict[str, tuple[str, int]]
    sweeps: list[Sweep]
    changes: int = 0


server = MCPServer("kitchen", version="1.0.0", log_level="CRITICAL")
rails: dict[str, Rail] = {}


def rail_of(context: Context) -> Rail:
    waiter = str((context.request_context.meta or {}).get("kitchen/waiter"))
    return rails.setdefault("all" if FAULT == "one-rail" else waiter, Rail([], {}, []))


def open_sweep(rail: Rail, number: int) -> Sweep:
    if not 0 <= number < len(rail.sweeps) or not rail.sweeps[number].is_open:
        raise ToolError("no such open sweep")
    rail.sweeps[number].is_open = False
    return rail.sweeps[number]


@server.tool()
async def fire(dish: str, stamp: str, context: Context) -> dict[str, int]:
    """Put a ticket on your rail, once for each stamp."""
    rail = rail_of(context)
    if stamp not in rail.stamps:
        if FAULT == "slow-stamp":
            await asyncio.sleep(0.02)
        rail.stamps[stamp] = (dish, len(rail.tickets))
        rail.tickets.append(dish)
        rail.changes += 1
    first, number = rail.stamps[stamp]
    if first != dish:
        raise ToolError("that stamp is on another ticket")
    return {"ticket": number}


@server.tool(structured_output=False)
async def read_ticket(ticket: int, context: Context) -> str:
    """Read one of your tickets."""
    tickets = rail_of(context).tickets
    if not 0 <= ticket < len(tickets):
        raise ToolError("no such ticket")
    return f"Ticket {ticket}: {tickets[ticket]}"


@server.tool()
async def scan_rail(context: Context, after: int | None = None) -> dict[str, list[str] | int | None]:
    """Read your tickets, a few at a time."""
    tickets, start = rail_of(context).tickets, after or 0
    return {"dishes": tickets[start : start + PAGE], "more": start + PAGE if start + PAGE < len(tickets) else None}


@server.tool()
async def ask_sweep(dish: str, context: Context) -> dict[str, int]:
    """Ask to replace all your tickets with one."""
    rail = rail_of(context)
    rail.sweeps.append(Sweep(dish, rail.changes))
    return {"sweep": len(rail.sweeps) - 1}


@server.tool()
async def yes_chef(sweep: int, context: Context) -> str:
    """Carry out a sweep, unless the rail has changed."""
    rail = rail_of(context)
    asked = open_sweep(rail, sweep)
    if asked.seen != rail.changes and FAULT != "blind-sweep":
        raise ToolError("the rail has changed")
    rail.tickets = [asked.dish]
    rail.changes += 1
    return "swept"


@server.tool()
async def no_chef(sweep: int, context: Context) -> str:
    """Drop a sweep."""
    open_sweep(rail_of(context), sweep)
    return "dropped"


if PORT is None:
    server.run()
else:
    server.run("streamable-http", host="127.0.0.1", port=PORT)
