# The first of two workflows for a repository that takes pull requests from forks. It runs their code, and so can write
# nothing. Require the status "relspeed", which fork-post.yml sets, and not this job.
name: Measure speed
on: [pull_request, merge_group]
permissions:
  contents: read
concurrency:
  group: measure-speed-${{ github.ref }}
  cancel-in-progress: true
jobs:
  measure:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: OWNER/relspeed@main # OWNER: whoever holds your copy of relspeed
        id: relspeed
        continue-on-error: true # the status gives the verdict, and knows of the label that accepts a loss
        with:
          build: make
          run: ./bench
          post: false
      - uses: actions/upload-artifact@v6
        with:
          name: relspeed
          path: ${{ steps.relspeed.outputs.result }}
          if-no-files-found: error
