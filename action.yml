name: mcprove
description: Gate the release of an MCP server, with annotations, a job summary, JUnit and SARIF.

inputs:
  config:
    description: The gate's configuration.
    default: mcprove.toml
  shard:
    description: Part I/N of the work. `mcprove merge` joins the JSON reports.
    default: 1/1
  reports:
    description: The folder for the reports and findings.
    default: mcprove-reports
  version:
    description: The release to download, such as 0.1.0. By default, the Action's own.
  checksum:
    description: The SHA-256 that the archive must have. By default, the one in the release's SHA256SUMS.
  releases:
    description: The URL of a mirror, with a folder vVERSION for each release. By default, the Action's repository.

outputs:
  sarif:
    description: The SARIF file, for github/codeql-action/upload-sarif. It is set when the gate fails, too.
    value: ${{ steps.gate.outputs.sarif }}

runs:
  using: composite
  steps:
    - name: Download mcprove
      shell: bash
      env:
        VERSION: ${{ inputs.version }}
        CHECKSUM: ${{ inputs.checksum }}
        RELEASES: ${{ inputs.releases }}
        REPOSITORY: ${{ github.action_repository }}
      run: |
        bash "$GITHUB_ACTION_PATH/harness/cli/packaging/download" \
          "${RELEASES:-https://github.com/$REPOSITORY/releases/download}" "$RUNNER_TEMP/mcprove" "$VERSION" "$CHECKSUM"
        echo "$RUNNER_TEMP/mcprove" >>"$GITHUB_PATH"
    - name: Run the gate
      id: gate
      shell: bash
      env:
        CONFIG: ${{ inputs.config }}
        SHARD: ${{ inputs.shard }}
        REPORTS: ${{ inputs.reports }}
      run: |
        report="$REPORTS/shard-${SHARD%/*}"
        echo "sarif=$report.sarif" >>"$GITHUB_OUTPUT"
        "$RUNNER_TEMP/mcprove/mcprove" gate "$CONFIG" --shard "$SHARD" --github --findings "$REPORTS/findings" \
          --json "$report.json" --junit "$report.xml" --sarif "$report.sarif" --html "$report.html"
