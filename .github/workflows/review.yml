# Checks and previews each stack that a pull request touches. gpuyard's docs/pull-requests.md has the set-up.
name: gpuyard

on: pull_request

permissions:
  contents: read

env:
  # What pip installs: a wheel in this repository, or git+ and a URL.
  GPUYARD_SOURCE: "."

concurrency:
  group: gpuyard-${{ github.event.pull_request.number }}
  cancel-in-progress: true

jobs:
  review:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install Pulumi
        uses: pulumi/actions@v6
        with:
          pulumi-version: ^3
      - name: Install gpuyard
        run: |
          python -m venv .venv && .venv/bin/pip install --quiet "${GPUYARD_SOURCE:?Say where gpuyard is to be installed from.}"
          echo "$PWD/.venv/bin" >>"$GITHUB_PATH"
      - name: Review
        if: github.event.pull_request.head.repo.full_name == github.repository
        env:
          PULUMI_BACKEND_URL: ${{ secrets.PULUMI_BACKEND_URL }}
          PULUMI_CONFIG_PASSPHRASE: ${{ secrets.PULUMI_CONFIG_PASSPHRASE }}
          PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
          AWS_ACCESS_KEY_ID: ${{ secrets.AWS_ACCESS_KEY_ID }}
          AWS_SECRET_ACCESS_KEY: ${{ secrets.AWS_SECRET_ACCESS_KEY }}
          GPUYARD_CI_SSH_KEY: ${{ secrets.GPUYARD_CI_SSH_KEY }}
          GPUYARD_CI_KNOWN_HOSTS: ${{ secrets.GPUYARD_CI_KNOWN_HOSTS }}
          GPUYARD_CI_SSH_CONFIG: ${{ secrets.GPUYARD_CI_SSH_CONFIG }}
          GPUYARD_CI_KUBECONFIG: ${{ secrets.GPUYARD_CI_KUBECONFIG }}
        run: gpuyard review --strict --base "origin/$GITHUB_BASE_REF" --github --out "$RUNNER_TEMP/comment.md"
      - name: Review a fork, with no secrets
        if: github.event.pull_request.head.repo.full_name != github.repository
        run: gpuyard review --strict --base "origin/$GITHUB_BASE_REF" --github --out "$RUNNER_TEMP/comment.md" --fork
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: comment
          path: ${{ runner.temp }}/comment.md
          overwrite: true

  # A job of its own, so that the token that can write is never where a fork's code runs.
  comment:
    needs: review
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install gpuyard
        run: |
          python -m venv .venv && .venv/bin/pip install --quiet "${GPUYARD_SOURCE:?Say where gpuyard is to be installed from.}"
          echo "$PWD/.venv/bin" >>"$GITHUB_PATH"
      - uses: actions/download-artifact@v4
        with:
          name: comment
          path: ${{ runner.temp }}
      - name: Comment
        env:
          GPUYARD_COMMENT_TOKEN: ${{ github.token }}
        run: gpuyard comment "$RUNNER_TEMP/comment.md"
