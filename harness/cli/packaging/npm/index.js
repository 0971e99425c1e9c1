// Runs mcprove from a server's own tests.
"use strict";

const { AssertionError } = require("node:assert");
const { spawn } = require("node:child_process");
const { once } = require("node:events");
const { mkdtemp, readFile, rm } = require("node:fs/promises");
const { tmpdir } = require("node:os");
const { join, resolve } = require("node:path");
const { text } = require("node:stream/consumers");
const { binaryPath } = require("./binary.js");

/** @type {typeof import("./types").assertPasses} */
async function assertPasses([command, ...args], { cwd, env, signal } = {}) {
  const program = binaryPath();
  const folder = await mkdtemp(resolve(tmpdir(), "mcprove-"));
  const report = join(folder, "report.json");
  try {
    const child = spawn(program, [command, "--json", report, ...args], {
      cwd,
      env: { ...process.env, ...env },
      signal,
      stdio: ["ignore", "pipe", "pipe"],
    });
    const [stdout, stderr, [status, killedBy]] = await Promise.all([
      text(child.stdout),
      text(child.stderr),
      once(child, "close"),
    ]);
    if (status !== 0) {
      const message = `mcprove ${command} ended with ${killedBy ?? `status ${status}`}\n\n${stderr}${stdout}`;
      throw new AssertionError({ message, stackStartFn: assertPasses });
    }
    return JSON.parse(await readFile(report, "utf8"));
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

exports.assertPasses = assertPasses;
