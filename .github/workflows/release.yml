# Publishes the wheel, the tarball and their checksums when a tag such as v0.2.0 is pushed.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  build:
    runs-on: ubuntu-latest
    container: ubuntu:22.04 # the files run on any system whose C library is no older than this one's
    steps:
      - name: Install git, so that the checkout knows its commit
        run: |
          apt-get update -qq
          DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends ca-certificates git python3
          git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: scripts/release dist
      - name: Check that the tag is the version in CMakeLists.txt
        run: ls "dist/relspeed-${GITHUB_REF_NAME#v}-"*.whl
      - uses: actions/upload-artifact@v6
        with:
          name: release
          path: dist
  publish:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: release
      - run: gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes ./*
        env:
          GH_TOKEN: ${{ github.token }}
