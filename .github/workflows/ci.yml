name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: make lint

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        include:
          - {database: sqlite, without: fleet}
          - {database: postgres, without: browser}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # GitHub sets CI, so a test that lacks a program fails. The runner's image has Chromium, Firefox and node.
      - name: Install PostgreSQL and Redis
        run: sudo apt-get update -qq && sudo apt-get install -y -qq busybox postgresql redis-server
      - name: Install actionlint and SeaweedFS
        run: |
          "$CONDA/bin/conda" create -qy -p "$RUNNER_TEMP/tools" --override-channels -c conda-forge actionlint seaweedfs
          echo "$RUNNER_TEMP/tools/bin" >> "$GITHUB_PATH"
      # Ubuntu 24.04 denies user namespaces to a Chromium that has no AppArmor profile, and its sandbox needs them.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      # The tests in containers need ../shared/testbed, which is not in this repository.
      - run: make test TESTS="-m 'not containers and not frameworks and not platforms and not programs and not ${{ matrix.without }}'"
        env:
          EVERDICT_TEST_DATABASE: ${{ matrix.database }}
      - run: make test-frameworks
        if: matrix.database == 'sqlite'

  wheel:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.13"
      - name: Install the wheel, with the newest dependencies that it allows
        run: |
          python -m pip wheel --no-deps --wheel-dir "$RUNNER_TEMP/dist" .
          python -m pip install "$RUNNER_TEMP"/dist/*.whl
      - name: Install it as the gate's action does
        run: |
          bash .github/actions/gate/install.sh "$(command -v python)" "$RUNNER_TEMP/action"
          "$RUNNER_TEMP/action/bin/everdict" --version
      - name: Use it outside the checkout
        working-directory: ${{ runner.temp }}
        run: |
          everdict init my-eval && cd my-eval
          everdict report "$(everdict run eval.yaml --json | jq -r .id)" --html report.html
          everdict serve &
          trap 'kill $!' EXIT
          for path in dashboard/ admin/ static/dashboard/dashboard.css static/admin/css/base.css; do
            curl -fsSL --retry 20 --retry-delay 1 --retry-connrefused -o /dev/null "http://127.0.0.1:8000/$path"
          done
