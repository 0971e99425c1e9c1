// Does one job on the reference server through the TypeScript SDK, and prints the design's id.
const assert = require("node:assert/strict");
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");
const blinker = require("./blinker.json");

const client = new Client({ name: "designer", version: "1" });
// The server's heartbeats keep a long call alive.
const PATIENT = { onprogress: () => {}, resetTimeoutOnProgress: true };

/** @type {(name: string, input?: object) => Promise<any>} */
async function call(name, input = {}) {
  const result = await client.callTool({ name, arguments: input }, undefined, PATIENT);
  assert(!result.isError, JSON.stringify(result.structuredContent));
  return result.structuredContent;
}

/** @type {(net: string) => Promise<void>} */
async function deleteAndReroute(net) {
  const asked = await call("pcb_delete_routing", { nets: [net], action_id: "rip-up" });
  assert.equal(asked.status, "pending");
  assert.equal((await call("assistant_await_proposal", { proposalId: asked.proposal.id })).status, "applied");
  assert.notEqual((await call("designer_run_drc")).data.drc.unconnected, 0);
  assert.equal((await call("pcb_autoroute", { nets: [net], timeSeconds: 240 })).data.drc.unconnected, 0);
}

/** @type {Record<string, () => Promise<void>>} */
const jobs = {
  async build() {
    await call("designer_create_design", { name: "Blinker", widthMm: 32, heightMm: 24, copperLayers: 4 });
    await call("compile_circuit", blinker.circuit);
    await call("pcb_place_footprints", { moves: blinker.moves });
    await call("pcb_add_zone", blinker.pour);
    await call("pcb_autoroute", { timeSeconds: 240 });
    assert((await call("designer_verify_build")).data.passed);
    await deleteAndReroute("VCC");
    assert.deepEqual((await call("designer_run_drc")).data.violations, []);
  },
  async reroute() {
    const before = await call("designer_import_board", { path: "sonde xilinx/sonde xilinx.kicad_pcb" });
    await deleteAndReroute("VCC");
    assert((await call("designer_run_drc")).data.drc.raw <= before.data.drc.raw);
  },
};

/** @type {(job: string, url: string) => Promise<void>} */
async function main(job, url) {
  client.onerror = (error) => assert.fail(error);
  await client.connect(new StreamableHTTPClientTransport(new URL(url)));
  // From here on the SDK checks each result against its tool's output schema.
  await client.listTools();
  await jobs[job]();
  console.log((await call("designer_get_design_summary")).data.designId);
  client.onerror = undefined;
  await client.close();
}

main(process.argv[2], process.argv[3]);
