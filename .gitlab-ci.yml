# Checks and previews each stack that a merge request touches. gpuyard's docs/pull-requests.md has the set-up.
.gpuyard:
  image: python:3.11
  interruptible: true
  timeout: 45m
  variables:
    GIT_DEPTH: "0"
    # What pip installs: a wheel in this repository, or git+ and a URL.
    GPUYARD_SOURCE: "."
  before_script:
    - command -v kubectl || { apt-get update -qq && apt-get install -qq kubernetes-client; }
    - command -v pulumi || curl -fsSL https://get.pulumi.com | sh
    - python -m venv .venv
    - .venv/bin/pip install --quiet "${GPUYARD_SOURCE:?Say where gpuyard is to be installed from.}"
    - export PATH="$PWD/.venv/bin:$PATH:$HOME/.pulumi/bin"
  artifacts:
    when: always
    expose_as: gpuyard review
    paths: [gpuyard-review.md]
    reports:
      codequality: gl-code-quality-report.json

gpuyard:
  extends: .gpuyard
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID == $CI_MERGE_REQUEST_PROJECT_ID
  # Variables with this scope reach this job only.
  environment:
    name: gpuyard-preview
    action: verify
  script:
    - >-
      gpuyard review --strict --base "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
      --out gpuyard-review.md --code-quality gl-code-quality-report.json
  # It runs after errors too.
  after_script:
    - .venv/bin/gpuyard comment gpuyard-review.md

gpuyard-fork:
  extends: .gpuyard
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_MERGE_REQUEST_PROJECT_ID
  script:
    - >-
      gpuyard review --strict --base "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
      --out gpuyard-review.md --code-quality gl-code-quality-report.json --fork
  after_script:
    - cat gpuyard-review.md
