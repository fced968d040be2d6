# Gates pull requests with relspeed, whose commands and limits are in relspeed.json, and records the default branch.
# Require the status pattern "relspeed*". It also matches this job's own status, which is all that a fork's job can set.
# For that reason the job must have no `if`: a job that is skipped counts as passed.
name: relspeed
on:
  pull_request:
    types: [opened, reopened, synchronize, labeled]
  push:
    branches: [main]
permissions:
  contents: write # setting a commit's status counts as writing contents
  pull-requests: write
jobs:
  speed:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
          submodules: false
      # Install here what the build and the benchmark need.
      - uses: https://HOST/OWNER/relspeed@COMMIT
        with:
          args: --history
