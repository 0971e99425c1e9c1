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
        # A binary from a newer image may need a newer C library.
        echo "image=${ImageOS:-$(uname -r)}" >>"$GITHUB_OUTPUT"
    - id: cache
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/mcprove
        key: mcprove-${{ runner.os }}-${{ runner.arch }}-${{ steps.version.outputs.image }}-${{ steps.version.outputs.hash }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: |
        # Outside the user's checkout, whose rust-toolchain.toml may pin an older Rust.
        cd "$GITHUB_ACTION_PATH"
        needed=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
        present=$(rustc --version 2>/dev/null | cut -d' ' -f2 || true)
        if ! printf '%s\n' "$needed" "${present:-0}" | sort -C -V; then
          command -v rustup >/dev/null || curl --proto '=https' -sSf https://sh.rustup.rs | sh -s -- -y --default-toolchain none
          export PATH="$HOME/.cargo/bin:$PATH" RUSTUP_TOOLCHAIN="$needed"
          rustup toolchain install "$needed" --profile minimal
        fi
        cargo install --locked --path harness/cli --root "$RUNNER_TEMP/mcprove"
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
