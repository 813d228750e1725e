# Checks and previews each stack that a merge request touches. docs/pull-requests.md has the set-up.
.gpuyard:
  image: python:3.11
  interruptible: true
  timeout: 45m
  variables:
    GIT_DEPTH: "0"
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
  before_script:
    - apt-get update -qq && apt-get install -qq kubernetes-client
    - curl -fsSL https://get.pulumi.com | sh
    - export PATH="$HOME/.pulumi/bin:$PATH"
    - python -m venv .venv && .venv/bin/pip install --quiet -e .
  script:
    - >-
      .venv/bin/gpuyard review --base "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
      --out gpuyard-review.md --code-quality gl-code-quality-report.json
  # It runs after errors too.
  after_script:
    - .venv/bin/gpuyard comment gpuyard-review.md

gpuyard-fork:
  extends: .gpuyard
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event" && $CI_MERGE_REQUEST_SOURCE_PROJECT_ID != $CI_MERGE_REQUEST_PROJECT_ID
  before_script:
    - python -m venv .venv && .venv/bin/pip install --quiet -e .
  script:
    - >-
      .venv/bin/gpuyard review --base "${CI_MERGE_REQUEST_TARGET_BRANCH_SHA:-$CI_MERGE_REQUEST_DIFF_BASE_SHA}"
      --out gpuyard-review.md --code-quality gl-code-quality-report.json --fork
  after_script:
    - cat gpuyard-review.md
