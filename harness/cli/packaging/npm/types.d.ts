/** What was found about one rule, for one revision, transport and subject. */
export interface Result {
  id: string;
  revision: string;
  level: "must" | "should" | "note";
  severity: "error" | "warning" | "note";
  outcome: "pass" | "fail" | "skip" | "inconclusive";
  target: string;
  transport: string;
  /** The tool, resource or scenario concerned. */
  subject: string | null;
  message: string;
  /** The file that shows a failure again. */
  replay: string | null;
}

/** The report that `--json` writes. */
export interface Report {
  format: number;
  results: Result[];
}

export interface Options {
  cwd?: string;
  /** Variables on top of this process's own. */
  env?: Record<string, string>;
  /** Ends the run, as when its test times out. */
  signal?: AbortSignal;
}

/**
 * Runs a command that gives a verdict, such as `check`, `verify`, `fuzz`, `run` or `gate`.
 * Unless it passes, this rejects with an `AssertionError` that holds the findings.
 *
 * @example await assertPasses(["check", "--", "node", "dist/server.js"]);
 */
export function assertPasses(args: readonly [command: string, ...args: string[]], options?: Options): Promise<Report>;
