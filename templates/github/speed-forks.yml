# Posts what speed.yml measured for a pull request from a fork. It can write, and so runs none of the fork's code: it
# reads one file as data, checks that it belongs to the commit, and judges it by the default branch's limits.
name: Speed of forks
on:
  workflow_run:
    workflows: [Speed]
    types: [completed]
permissions:
  actions: read
  contents: read
  pull-requests: write
  statuses: write
jobs:
  post:
    if: >-
      github.event.workflow_run.head_repository.full_name != github.repository &&
      (github.event.workflow_run.conclusion == 'success' || github.event.workflow_run.conclusion == 'failure')
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5 # the default branch, for its relspeed.json
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v7
        with:
          name: relspeed
          path: ${{ runner.temp }}/untrusted # outside the checkout, of which it must replace nothing
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: actions/cache@v4 # holds relspeed, so that it is built only once
        with:
          path: ${{ runner.tool_cache }}/relspeed/programs
          key: relspeed-${{ runner.arch }}-${{ hashFiles('.github/workflows/*') }}
      - uses: OWNER/relspeed@COMMIT
        with:
          result: ${{ runner.temp }}/untrusted/result.json
