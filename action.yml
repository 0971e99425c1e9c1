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

runs:
  using: composite
  steps:
    - id: version
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "hash=$(find -L Cargo.* harness reference-server -type f -print0 | sort -z | xargs -0 cat | cksum | cut -d' ' -f1)" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/mcprove
        key: mcprove-${{ runner.os }}-${{ runner.arch }}-${{ steps.version.outputs.hash }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --path "$GITHUB_ACTION_PATH/harness/cli" --root "$RUNNER_TEMP/mcprove"
    - if: steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/mcprove
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - shell: bash
      env:
        CONFIG: ${{ inputs.config }}
        SHARD: ${{ inputs.shard }}
        REPORTS: ${{ inputs.reports }}
      run: |
        echo "$RUNNER_TEMP/mcprove/bin" >>"$GITHUB_PATH"
        report="$REPORTS/shard-${SHARD%/*}"
        "$RUNNER_TEMP/mcprove/bin/mcprove" gate "$CONFIG" --shard "$SHARD" --github --findings "$REPORTS/findings" \
          --json "$report.json" --junit "$report.xml" --sarif "$report.sarif" --html "$report.html"
