# Save as .github/workflows/speed.yml, and require the status "relspeed".
on: [pull_request, merge_group]
permissions: {contents: read, pull-requests: write, statuses: write}
jobs:
  speed:
    runs-on: ubuntu-latest
    steps:
      - {uses: actions/checkout@v4, with: {persist-credentials: false}}
      - {uses: OWNER/relspeed@main, with: {build: make, run: ./bench}}
