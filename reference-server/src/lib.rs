//! A PCB design server for MCP that keeps every promise, unless a defect is switched on.
