# Save as .github/workflows/speed.yml, name your copy of relspeed for OWNER/relspeed, and require the status "relspeed".
on: [pull_request, merge_group]
permissions: {contents: read, pull-requests: write, statuses: write}
jobs:
  speed:
    runs-on: ubuntu-latest
    steps:
      - {uses: actions/checkout@v5, with: {persist-credentials: false}}
      - {uses: OWNER/relspeed@main, with: {build: make, run: ./bench}}
