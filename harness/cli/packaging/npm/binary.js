"use strict";

/**
 * The path of the program, in the package that npm chose for this platform.
 * @returns {string}
 */
exports.binaryPath = function () {
  const name = `@mcprove/${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/${process.platform === "win32" ? "mcprove.exe" : "mcprove"}`);
  } catch (cause) {
    throw new Error(
      `${name} is not installed. Install mcprove with its optional dependencies. ` +
        "There are binaries for Linux with glibc and macOS, on x64 and arm64, and for Windows on x64.",
      { cause },
    );
  }
};
