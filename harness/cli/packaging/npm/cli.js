#!/usr/bin/env node
// Runs the program as if it were this process. A host may start `mcprove proxy` through it, so it writes nothing to stdout.
"use strict";

const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { binaryPath } = require("./binary.js");

/** @type {NodeJS.Signals[]} */
const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK"];

/** @param {unknown} error */
function cannotStart(error) {
  console.error(`error: ${error instanceof Error ? error.message : error}`);
  process.exit(2);
}

function main() {
  // The handlers come first, or an early signal would end only the launcher.
  for (const signal of SIGNALS) {
    process.on(signal, () => {
      // A Windows console tells the child itself, and `kill` would end it before it has written its reports.
      if (process.platform !== "win32") child.kill(signal);
    });
  }
  const child = spawn(binaryPath(), process.argv.slice(2), { stdio: "inherit" });
  child.on("error", cannotStart);
  child.on("exit", (status, signal) => {
    if (signal === null) process.exit(status ?? 2);
    // This status stands for a signal that Node ignores, such as SIGPIPE.
    process.exitCode = 128 + constants.signals[signal];
    process.removeAllListeners(signal);
    process.kill(process.pid, signal);
  });
}

try {
  main();
} catch (error) {
  cannotStart(error);
}
