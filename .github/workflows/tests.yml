name: tests

on:
  pull_request:
  merge_group:
  push:
    branches: [main]

permissions: {}

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    name: lint and tests
    runs-on: ubuntu-latest
    # Ubuntu ships Chromium only as a snap; .ci/run installs Debian's.
    container: python:3.11-bookworm # zizmor: ignore[unpinned-images] the official image, for its security updates
    timeout-minutes: 60
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: .ci/run
