name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    # xtask takes the browsers from Debian's packages, where Ubuntu has only snaps.
    container:
      image: rust:1.95-bookworm
      # One test mounts a small disk.
      options: --init --privileged
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup component add clippy rustfmt
      - run: .ci/run

  macos:
    runs-on: macos-15
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: rustup default 1.95.0
      - run: tests/prepare-macos.sh
      - run: cargo xtask demo
      - run: cargo xtask test
