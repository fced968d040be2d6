# The second of two workflows for forks. It can write, and so runs none of their code: it reads one file as data, checks
# that it belongs to the commit that was measured, and judges it by the default branch's thresholds.
name: Post speed
on:
  workflow_run:
    workflows: [Measure speed]
    types: [completed]
permissions:
  actions: read
  contents: read
  pull-requests: write
  statuses: write
jobs:
  post:
    if: github.event.workflow_run.conclusion == 'success'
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
      - uses: OWNER/relspeed@main # OWNER: whoever holds your copy of relspeed
        with:
          result: ${{ runner.temp }}/untrusted/result.json
