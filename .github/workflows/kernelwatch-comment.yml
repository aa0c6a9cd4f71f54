# Puts the gate's verdict on the pull request. A fork's run cannot write, so this follows it. It takes its code from
# the default branch, and only data from the run.
name: kernelwatch comment

on:
  workflow_run: # zizmor: ignore[dangerous-triggers] nothing of the pull request is checked out or run
    workflows: [kernelwatch gate]
    types: [completed]

permissions: {}

concurrency:
  group: kernelwatch-comment-${{ github.event.workflow_run.head_sha }}-${{ github.event.workflow_run.display_title }}

defaults:
  run:
    shell: sh # as in a container

jobs:
  comment:
    name: comment
    if: github.event.workflow_run.event != 'merge_group'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      actions: read # to fetch another run's artifact
      pull-requests: write # to comment
      statuses: write # to give an approved commit its verdict
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - uses: actions/setup-python@a309ff8b426b58ec0e2a45f0f869d46889d02405 # v6.2.0
        with:
          python-version: "3.11"
      - name: Install kernelwatch
        # Into a new environment, since a runner may keep an earlier job's. Its `python` stays off the path.
        run: | # zizmor: ignore[github-env] the path is fixed
          harness="$RUNNER_TEMP/kernelwatch"
          python -m venv --clear "$harness"
          "$harness/bin/python" -m pip install --requirement .github/kernelwatch-requirements.txt
          mkdir "$harness/commands"
          ln -s ../bin/kernelwatch ../bin/asv "$harness/commands"
          echo "$harness/commands" >> "$GITHUB_PATH"
        working-directory: .
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        continue-on-error: true # the comment then says that there is no verdict
        with:
          name: kernelwatch-report
          path: ${{ runner.temp }}/report
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - if: github.event.workflow_run.event == 'workflow_dispatch'
        run: kernelwatch ci status "$RUNNER_TEMP/report/latest.json"
        env:
          GITHUB_TOKEN: ${{ github.token }}
      - if: ${{ !cancelled() }}
        run: kernelwatch ci comment "$RUNNER_TEMP/report/latest.json"
        env:
          GITHUB_TOKEN: ${{ github.token }}
          KERNELWATCH_GPU_RUNNER: ${{ vars.KERNELWATCH_GPU_RUNNER }}
