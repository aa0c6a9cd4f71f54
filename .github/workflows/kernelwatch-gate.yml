# Did this pull request make a kernel slower, or wrong? It runs the pull request's code, so it can only read.
name: kernelwatch gate
# The comment workflow reads the approved commit from this title.
run-name: ${{ inputs.commit && format('kernelwatch gate on {0}', inputs.commit) || '' }}

on:
  pull_request:
  merge_group:
  workflow_dispatch:
    inputs:
      commit:
        description: The full hash of a commit that you have read and approve for the GPU runner
        required: true

permissions:
  contents: read

concurrency:
  group: kernelwatch-gate-${{ inputs.commit || github.ref }}
  cancel-in-progress: true

defaults:
  run:
    working-directory: "." # the folder of asv.conf.json

jobs:
  plan:
    name: plan
    runs-on: ubuntu-latest
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - &checkout
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          ref: ${{ inputs.commit || github.event.pull_request.head.sha || github.event.merge_group.head_sha }}
          fetch-depth: 0
          persist-credentials: false
      - &python
        uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - &install
        name: Install kernelwatch
        # Into a new environment, since a runner may keep an earlier job's. Its `python` stays off the path.
        run: | # zizmor: ignore[github-env] the path is fixed
          harness="$RUNNER_TEMP/kernelwatch"
          python -m venv --clear "$harness"
          "$harness/bin/python" -m pip install --requirement .github/kernelwatch-requirements.txt
          mkdir "$harness/commands"
          ln -s ../bin/kernelwatch ../bin/asv "$harness/commands"
          echo "$harness/commands" >> "$GITHUB_PATH"
        working-directory: .
      - id: plan
        run: kernelwatch ci plan
        env:
          KERNELWATCH_GPU_RUNNER: ${{ vars.KERNELWATCH_GPU_RUNNER }}

  measure:
    name: measure ${{ matrix.name }}
    needs: plan
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    # The plan ran the pull request's code, so its word alone does not reach the GPU runner.
    runs-on: >-
      ${{ matrix.gpu
      && (github.event_name != 'pull_request' || github.event.pull_request.head.repo.id == github.event.repository.id)
      && vars.KERNELWATCH_GPU_RUNNER || 'ubuntu-latest' }}
    steps:
      - *checkout
      - *python
      - *install
      - name: Install ccache, so that each commit compiles only its changed files
        if: runner.environment == 'github-hosted' || job.container.id
        continue-on-error: true # without it, a build only takes longer
        run: |
          if git ls-files -- ':/*.c' ':/*.cc' ':/*.cpp' ':/*.cxx' ':/*.cu' ':/*.pyx' ':/.gitmodules' | grep --quiet .; then
            echo "KERNELWATCH_CACHE_DIR=$RUNNER_TEMP/cache" >> "$GITHUB_ENV"
            command -v ccache || $(command -v sudo) sh -c 'apt-get update --quiet && apt-get install --yes ccache'
          fi
      - if: env.KERNELWATCH_CACHE_DIR
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/cache/*ccache
          key: kernelwatch-objects-${{ matrix.gpu && 'gpu' || 'cpu' }}-${{ github.sha }}
          restore-keys: kernelwatch-objects-${{ matrix.gpu && 'gpu' || 'cpu' }}-
      - run: kernelwatch ci measure "$RUNNER_TEMP/shard"
        env:
          KERNELWATCH_JOB: ${{ toJSON(matrix) }}
          KERNELWATCH_REQUIRE: ${{ matrix.gpu && (vars.KERNELWATCH_GPU_KIND || 'cuda') || '' }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: kernelwatch-shard-${{ matrix.name }}
          path: ${{ runner.temp }}/shard
          overwrite: true

  verdict:
    name: kernelwatch verdict
    needs: measure
    if: always() # a skipped job would count as a passed check
    runs-on: ubuntu-latest
    steps:
      - *checkout
      - *python
      - *install
      - run: mkdir "$RUNNER_TEMP/shards"
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: kernelwatch-shard-*
          path: ${{ runner.temp }}/shards
      - run: >-
          kernelwatch merge "$RUNNER_TEMP/shards"
          --save-json "$RUNNER_TEMP/report/latest.json" --save-markdown "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: always()
        with:
          name: kernelwatch-report
          path: ${{ runner.temp }}/report
          overwrite: true
