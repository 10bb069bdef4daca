# Copy this to .github/workflows/. It needs no server and no first run: docs/gating.md says how it keeps the baseline.
name: everdict

on:
  pull_request:
    branches: [main]
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      force:
        description: To promote main although the gate objects, say why.

permissions:
  contents: read
  pull-requests: write

# Promotions take turns, so that each starts from the one before.
concurrency:
  group: everdict-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      # Name the repository that you have everdict from, and a tag or a commit of it.
      - uses: OWNER/everdict/.github/actions/gate@main
        with:
          eval: eval.yaml
          setup: if [ -f requirements.txt ]; then pip install --quiet -r requirements.txt; fi
          force: ${{ inputs.force }}
        env:
          # These are the secrets that the eval names. With a server, add EVERDICT_URL and EVERDICT_API_KEY.
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
