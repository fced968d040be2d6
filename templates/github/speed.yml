# Gates pull requests with relspeed, whose commands and limits are in relspeed.json. Require the status "relspeed".
name: Speed
on:
  pull_request:
    types: [opened, reopened, synchronize, edited, labeled, unlabeled]
  merge_group:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  speed:
    # Of all edits and labels, only a new base branch and speed-accepted can change the verdict.
    if: >-
      github.event_name != 'push' && (github.event.action != 'edited' || github.event.changes.base) &&
      (!github.event.label || github.event.label.name == 'speed-accepted')
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
      statuses: write
    concurrency:
      group: speed-${{ github.ref }}
      cancel-in-progress: ${{ !github.event.label }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          submodules: false
      # Install here what the build and the benchmark need.
      - if: github.event.label # the label's job reuses the finished comparison
        uses: actions/cache/restore@v4
        with:
          path: ${{ runner.tool_cache }}/relspeed/comparisons
          key: speed-${{ github.event.pull_request.head.sha }}-
      - uses: actions/cache@v4 # holds relspeed, so that it is built only once
        with:
          path: ${{ runner.tool_cache }}/relspeed/programs
          key: relspeed-${{ runner.arch }}-${{ hashFiles('.github/workflows/*') }}
      - uses: OWNER/relspeed@COMMIT
        id: relspeed
      - if: ${{ !cancelled() && github.event.pull_request }}
        uses: actions/cache/save@v4
        with:
          path: ${{ runner.tool_cache }}/relspeed/comparisons
          key: speed-${{ github.event.pull_request.head.sha }}-${{ github.run_id }}-${{ github.run_attempt }}
      # A fork's job cannot post, so speed-forks.yml does that.
      - if: ${{ !cancelled() && github.event.pull_request && github.event.pull_request.head.repo.full_name != github.repository }}
        uses: actions/upload-artifact@v6
        with:
          name: relspeed
          path: ${{ steps.relspeed.outputs.result }}

  # Records each commit of the default branch, so that comments can show how far it has drifted.
  history:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pull-requests: read
      statuses: write
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          submodules: false
      # Install here what the build and the benchmark need.
      - uses: actions/cache@v4 # holds relspeed, so that it is built only once
        with:
          path: ${{ runner.tool_cache }}/relspeed/programs
          key: relspeed-${{ runner.arch }}-${{ hashFiles('.github/workflows/*') }}
      - uses: OWNER/relspeed@COMMIT
        with:
          args: --history
