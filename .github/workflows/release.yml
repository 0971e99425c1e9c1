# Builds and tests the packages on each platform. On a tag such as v0.1.0, it then publishes them.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - uses: actions/setup-python@v6
        with: { python-version: "3.13" }
      - uses: actions/setup-node@v5
        with: { node-version: 24 }
      - name: Refuse a tag whose manifests name another version or repository
        if: github.ref_type == 'tag'
        run: |
          grep -xF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
          grep -xF "repository = \"$GITHUB_SERVER_URL/$GITHUB_REPOSITORY\"" harness/cli/Cargo.toml
      - name: Install Rust
        run: |
          version=$(sed -n 's/^rust-version = "\(.*\)"$/\1/p' Cargo.toml)
          rustup toolchain install "$version" --profile minimal --no-self-update
          rustup default "$version"
      - name: Build the packages
        run: python harness/cli/packaging/build dist
      - name: Test them
        run: |
          python -m pip install -r harness/cli/packaging/tests/requirements.txt
          python -m pytest harness/cli/packaging/tests --packages dist
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist
          if-no-files-found: error

  collect:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/download-artifact@v5
        with: { path: built }
      - name: Join the platforms' packages, which all have the same launcher
        run: |
          mkdir dist
          for folder in built/*; do cp "$folder"/* dist; done
          cd dist
          sha256sum mcprove-* >SHA256SUMS
      - uses: actions/upload-artifact@v4
        with: { name: dist, path: dist }

  # Each registry has a job of its own, so that one that failed can be run again alone.
  github:
    if: github.ref_type == 'tag'
    needs: collect
    runs-on: ubuntu-24.04
    environment: release
    permissions: { contents: write }
    steps:
      - uses: actions/download-artifact@v5
        with: { name: dist, path: dist }
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}

  pypi:
    if: github.ref_type == 'tag'
    needs: collect
    runs-on: ubuntu-24.04
    environment: release
    permissions: { id-token: write }
    steps:
      - uses: actions/download-artifact@v5
        with: { name: dist, path: dist }
      - run: mkdir wheels && mv dist/*.whl wheels
      - uses: pypa/gh-action-pypi-publish@release/v1
        with: { packages-dir: wheels, skip-existing: true }

  npm:
    if: github.ref_type == 'tag'
    needs: collect
    runs-on: ubuntu-24.04
    environment: release
    permissions: { id-token: write }
    steps:
      - uses: actions/download-artifact@v5
        with: { name: dist, path: dist }
      - uses: actions/setup-node@v5
        with: { node-version: 24 }
      - name: Publish the binaries, and then the launcher that needs them
        run: |
          version=${GITHUB_REF_NAME#v}
          for file in ./dist/mcprove-{linux,darwin,win32}-*.tgz "./dist/mcprove-$version.tgz"; do
            name=$(tar -xzOf "$file" package/package.json | jq -r .name)
            npm view "$name@$version" version >/dev/null 2>&1 || npm publish "$file" --access public
          done

  crates:
    if: github.ref_type == 'tag'
    needs: collect
    runs-on: ubuntu-24.04
    environment: release
    permissions: { contents: read, id-token: write }
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      - id: login
        uses: rust-lang/crates-io-auth-action@v1
      - run: cargo publish --locked --workspace
        env:
          CARGO_REGISTRY_TOKEN: ${{ steps.login.outputs.token }}
