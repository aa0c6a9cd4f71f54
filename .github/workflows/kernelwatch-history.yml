# Measures new commits, keeps the results on the branch kernelwatch-results, and deploys the site to GitHub Pages.
name: kernelwatch history

on:
  push:
    branches: ["main"]

permissions: {}

# GitHub keeps only the newest waiting run, which then measures the commits of those that it displaced.
concurrency:
  group: kernelwatch-history

defaults:
  run:
    working-directory: "." # the folder of asv.conf.json

jobs:
  plan:
    name: plan
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - &checkout
        uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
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
    runs-on: ${{ matrix.gpu && vars.KERNELWATCH_GPU_RUNNER || 'ubuntu-latest' }}
    permissions:
      contents: read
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
        uses: actions/cache@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ runner.temp }}/cache/*ccache
          key: kernelwatch-objects-${{ matrix.gpu && 'gpu' || 'cpu' }}-${{ github.sha }}
          restore-keys: kernelwatch-objects-${{ matrix.gpu && 'gpu' || 'cpu' }}-
      - run: exec kernelwatch ci measure "$RUNNER_TEMP/shard"
        env:
          KERNELWATCH_JOB: ${{ toJSON(matrix) }}
          KERNELWATCH_REQUIRE: ${{ matrix.gpu && (vars.KERNELWATCH_GPU_KIND || 'cuda') || '' }}
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        if: ${{ always() }} # a kernel that fails belongs in the history too, as does a job that ran out of time
        with:
          name: kernelwatch-shard-${{ matrix.name }}
          path: ${{ runner.temp }}/shard
          overwrite: true

  store:
    name: store and publish
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: write # to push the results branch
    outputs:
      # A second attempt needs a name of its own: deploying refuses two artifacts of one name.
      site: ${{ steps.site.outcome == 'success' && format('github-pages-{0}', github.run_attempt) || '' }}
      artifact: ${{ steps.site.outputs.artifact_id }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          fetch-depth: 0
          persist-credentials: true
      - *python
      - *install
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: kernelwatch-shard-*
          path: ${{ runner.temp }}/shards
      - id: store
        run: kernelwatch ci store "$RUNNER_TEMP/shards"
      - name: List the open regressions
        if: ${{ !cancelled() && steps.store.outputs.stored }}
        # Open regressions and undecided cases are no failure of this job. A damaged file, which exits 2, is one.
        run: |
          kernelwatch regressions --save-markdown "$GITHUB_STEP_SUMMARY" ||
            { [ $? -ne 2 ] && [ -s "$GITHUB_STEP_SUMMARY" ]; }
      - id: publish
        if: ${{ !cancelled() && steps.store.outputs.stored }} # also when a shard is missing
        run: asv publish --html-dir "$RUNNER_TEMP/site"
      - id: site
        if: ${{ !cancelled() && steps.publish.outcome == 'success' }}
        uses: actions/upload-pages-artifact@fc324d3547104276b827a68afc52ff2a11cc49c9 # v5.0.0
        with:
          name: github-pages-${{ github.run_attempt }}
          path: ${{ runner.temp }}/site

  deploy:
    name: deploy
    needs: store
    if: ${{ !cancelled() && needs.store.outputs.site && github.run_attempt == 1 }}
    runs-on: ubuntu-latest
    permissions:
      pages: write # to deploy
      id-token: write # to prove where the deployment comes from
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - id: deploy
        uses: actions/deploy-pages@368f82528645a54fb793d4d04e342629a3f51346 # v5.0.1
        with:
          artifact_name: ${{ needs.store.outputs.site }}

  # Pages may ignore a second deployment of one commit, so a re-run deploys as the results branch's commit.
  redeploy:
    name: deploy again
    needs: store
    if: ${{ !cancelled() && needs.store.outputs.site && github.run_attempt > 1 }}
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pages: write # to deploy
      id-token: write # to prove where the deployment comes from
    environment: github-pages
    steps:
      - *checkout
      - *python
      - *install
      - run: kernelwatch ci redeploy "$ARTIFACT"
        env:
          ARTIFACT: ${{ needs.store.outputs.artifact }}
          GITHUB_TOKEN: ${{ github.token }}
