# What needs only Rust. `.ci/run` adds the tests against other people's software.
name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - name: Install Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --component clippy --no-self-update
          rustup default "$version"
      - run: cargo clippy --locked -- -D warnings
      - run: cargo run --locked -- check --reference
      - if: runner.os == 'Linux'
        run: cargo test --locked --workspace
