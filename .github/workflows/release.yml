# Builds the packages for every platform, and keeps them with the run. It publishes nothing.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  packages:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup default 1.95.0
      - run: cargo xtask dist
      - name: Install the packages, and ask Codex with them
        run: cargo xtask bench install-packages --debug
      - uses: actions/upload-artifact@v5
        with:
          name: packages-${{ matrix.runner }}
          path: target/dist/
          if-no-files-found: error
