//! Conformance checks, scenarios, contracts and fuzzing for MCP servers and clients.
