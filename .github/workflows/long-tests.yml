name: long tests

on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:

permissions: {}

concurrency:
  group: long-tests

jobs:
  tests:
    name: the tests that pull requests leave out
    runs-on: ubuntu-latest
    container: python:3.11-bookworm # zizmor: ignore[unpinned-images] the official image, for its security updates
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        target: [test-long, test-sycl]
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: .ci/run "$TARGET"
        env:
          TARGET: ${{ matrix.target }}
