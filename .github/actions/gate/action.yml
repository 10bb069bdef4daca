name: everdict gate
description: Gates a pull request against the default branch, and promotes each push to that branch as the baseline.

inputs:
  eval:
    description: The eval file.
    default: eval.yaml
  setup:
    description: A bash script that installs or builds the agent. It runs again at the base commit, if that must run.
    default: ""
  force:
    description: The reason to promote the default branch although the gate objects.
    default: ""
  token:
    description: The token of the app that comments on the pull request. With an empty one there is no comment.
    default: ${{ github.token }}

outputs:
  junit:
    description: The path of a pull request's JUnit report.
    value: ${{ steps.job.outputs.reports }}/junit.xml

runs:
  using: composite
  steps:
    - id: job
      name: Choose the job
      shell: bash
      env:
        EVAL: ${{ inputs.eval }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
        BASE: ${{ github.event.merge_group.base_sha || github.event.before }}
      run: |
        case "$GITHUB_EVENT_NAME $GITHUB_REF" in
          "pull_request "*)
            # GITHUB_SHA merges the pull request into the base branch's newest commit, which is its first parent.
            git cat-file -e "$GITHUB_SHA" 2>/dev/null || git fetch --quiet --no-tags origin "$GITHUB_SHA"
            BASE=$(git cat-file commit "$GITHUB_SHA" | awk '$1 == "parent" && !seen++ { print $2 }')
            job=gate ;;
          "merge_group "*) job=gate ;;
          "push refs/heads/$DEFAULT_BRANCH" | "workflow_dispatch refs/heads/$DEFAULT_BRANCH") job=promote ;;
          *)
            echo "::error::everdict runs on pull_request and merge_group, and on push or workflow_dispatch to the default branch."
            exit 2 ;;
        esac
        # Each eval has its own data, cache and comment.
        name=$(printf %s "$EVAL" | git hash-object --stdin | cut -c 1-12)
        {
          echo "job=$job"
          echo "base=$BASE"
          echo "name=$name"
          echo "home=.everdict/$name"
          echo "reports=$RUNNER_TEMP/everdict-$name"
          if [ -z "${EVERDICT_URL:-}" ]; then echo "cached=true"; fi
        } >> "$GITHUB_OUTPUT"

    # everdict gets its own Python, and the job's stays as the agent needs it.
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.11"
        update-environment: false
    - name: Install everdict
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        if [ ! -x "$RUNNER_TEMP/everdict/bin/everdict" ]; then
          bash "$GITHUB_ACTION_PATH/install.sh" "$PYTHON" "$RUNNER_TEMP/everdict"
        fi

    # The first key holds what an earlier run of this pull request recorded from the same base commit.
    - id: cache
      if: steps.job.outputs.cached
      uses: actions/cache/restore@v4
      with:
        path: ${{ steps.job.outputs.home }}
        key: everdict-${{ steps.job.outputs.name }}-recorded-at-${{ steps.job.outputs.base }}
        restore-keys: everdict-${{ steps.job.outputs.name }}-promoted-

    - name: Gate
      if: steps.job.outputs.job == 'gate'
      shell: bash
      env:
        EVAL: ${{ inputs.eval }}
        SETUP: ${{ inputs.setup }}
        BASE: ${{ steps.job.outputs.base }}
        REPORTS: ${{ steps.job.outputs.reports }}
        EVERDICT_HOME: ${{ github.workspace }}/${{ steps.job.outputs.home }}
      run: |
        "$RUNNER_TEMP/everdict/bin/everdict" ci gate "$EVAL" --base "$BASE" --setup "$SETUP" \
          --markdown "$REPORTS/summary.md" --junit "$REPORTS/junit.xml"
    - if: ${{ !cancelled() && steps.job.outputs.job == 'gate' && steps.job.outputs.cached && !steps.cache.outputs.cache-matched-key }}
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.job.outputs.home }}
        key: everdict-${{ steps.job.outputs.name }}-recorded-at-${{ steps.job.outputs.base }}
    - name: Report
      if: ${{ !cancelled() && steps.job.outputs.job == 'gate' }}
      shell: bash
      env:
        SUMMARY: ${{ steps.job.outputs.reports }}/summary.md
        MARKER: <!-- everdict ${{ steps.job.outputs.name }} -->
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        TOKEN: ${{ inputs.token }}
      run: bash "$GITHUB_ACTION_PATH/report.sh"

    - name: Promote
      if: steps.job.outputs.job == 'promote'
      shell: bash
      env:
        EVAL: ${{ inputs.eval }}
        SETUP: ${{ inputs.setup }}
        FORCE: ${{ inputs.force }}
        BASE: ${{ steps.job.outputs.base }}
        EVERDICT_HOME: ${{ github.workspace }}/${{ steps.job.outputs.home }}
      run: |
        "$RUNNER_TEMP/everdict/bin/everdict" ci promote "$EVAL" --base "$BASE" --setup "$SETUP" ${FORCE:+--force "$FORCE"}
    # It is saved after a refusal too, since it may hold a baseline that was just recorded from the base commit.
    - if: ${{ !cancelled() && steps.job.outputs.job == 'promote' && steps.job.outputs.cached }}
      uses: actions/cache/save@v4
      with:
        path: ${{ steps.job.outputs.home }}
        key: everdict-${{ steps.job.outputs.name }}-promoted-${{ github.run_id }}-${{ github.run_attempt }}
