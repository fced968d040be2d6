# relspeed gates itself: rn50 on the CPU, with a margin wide enough for a shared machine.
name: Speed
on: [pull_request, merge_group]
permissions:
  contents: read
  pull-requests: write
  statuses: write
concurrency:
  group: speed-${{ github.ref }}
  cancel-in-progress: true
jobs:
  speed:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - run: sudo apt-get update -qq && sudo apt-get install -qq libopenblas-dev
      - uses: ./
        with:
          build: cmake -S . -B build -DRELSPEED_CUDA=OFF -DBUILD_TESTING=OFF && cmake --build build -j4 --target rn50
          run: build/bin/rn50 bench --device cpu --workload train,infer --batch 2 --image-size 64 --steps 5 --format json
          args: --min-speed 0.9 --budget 10m
