# Builds on a cheap machine, and spends the GPU only on measuring. Each side installs its own commit's wheel.
name: Speed
on:
  pull_request:
    types: [opened, reopened, synchronize, labeled]
permissions:
  contents: read
jobs:
  wheels:
    if: ${{ !github.event.label || github.event.label.name == 'speed-accepted' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 2 # the trial merge and its first parent: the head and the base
          persist-credentials: false
      - run: |
          for commit in $(git rev-parse HEAD HEAD^1); do
            git worktree add --detach "$RUNNER_TEMP/$commit" "$commit"
            pip wheel --no-deps --wheel-dir "wheels/$commit" "$RUNNER_TEMP/$commit"
          done
      - uses: actions/upload-artifact@v6
        with:
          name: wheels
          path: wheels
  speed:
    needs: wheels
    runs-on: self-hosted
    permissions:
      contents: read
      pull-requests: write
      statuses: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: wheels
          path: wheels
      - uses: actions/cache@v4 # holds relspeed, so that it is built only once
        with:
          path: ${{ runner.tool_cache }}/relspeed/programs
          key: relspeed-${{ runner.arch }}-${{ hashFiles('.github/workflows/*') }}
      - uses: OWNER/relspeed@COMMIT
        with:
          prepare: pip install --no-deps --target "$RELSPEED_DIR" "wheels/$RELSPEED_COMMIT"/*.whl
          base: PYTHONPATH="$RELSPEED_DIR" python benchmarks/run.py
          head: PYTHONPATH="$RELSPEED_DIR" python benchmarks/run.py
