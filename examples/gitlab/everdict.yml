# Add this to .gitlab-ci.yml, and put the secrets that the eval names in the project's CI/CD variables.
.everdict:
  image: python:3.12
  variables:
    EVAL: eval.yaml
    SETUP: if [ -f requirements.txt ]; then pip install --quiet -r requirements.txt; fi
    # Name the repository that you have everdict from, and a tag or a commit of it.
    SOURCE: git+https://gitlab.example.com/OWNER/everdict.git@main
    GIT_DEPTH: "0"
  before_script:
    - pip install --quiet pipx
    - pipx install --global "$SOURCE"

everdict-gate:
  extends: .everdict
  rules:
    - if: $CI_MERGE_REQUEST_TARGET_BRANCH_NAME == $CI_DEFAULT_BRANCH
  cache: {key: everdict-copy, paths: [.everdict], unprotect: true, policy: pull}
  script:
    # The baseline follows the default branch, so a branch that is behind it would be blamed for what it lacks.
    - git fetch --quiet origin "$CI_DEFAULT_BRANCH"
    - base=$(git rev-parse FETCH_HEAD)
    - git -c user.name=everdict -c user.email=everdict@localhost merge --quiet --no-edit "$base"
    - everdict ci gate "$EVAL" --base "$base" --setup "$SETUP" --junit junit.xml --markdown summary.md
  artifacts: {when: always, expose_as: everdict, paths: [summary.md], reports: {junit: junit.xml}}

everdict-promote:
  extends: .everdict
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  resource_group: everdict
  # Any branch can write an unprotected cache, so this job only hands a copy to merge requests, and never reads it.
  cache:
    - {key: everdict, paths: [.everdict], when: always}
    - {key: everdict-copy, paths: [.everdict], unprotect: true, policy: push, when: always}
  script:
    - everdict ci promote "$EVAL" --base "$CI_COMMIT_BEFORE_SHA" --setup "$SETUP" ${EVERDICT_FORCE:+--force "$EVERDICT_FORCE"}
