# The runner's own environment must set FBPBENCH_DATA, and FBPBENCH_RUNS to a folder outside the checkout,
# so that a second start resumes the first.
name: Sweep on a GPU runner
on:
  workflow_dispatch:
    inputs:
      suite:
        description: A built-in suite, or a TOML file in the repository
        required: true
        default: cnn-er
      jobs:
        description: Processes on each GPU
        required: true
        default: "1"
permissions:
  contents: read
concurrency: sweep
jobs:
  sweep:
    runs-on: [self-hosted, gpu]
    timeout-minutes: 2880
    env:
      SUITE: ${{ inputs.suite }}
      JOBS: ${{ inputs.jobs }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: python3 -m venv .venv && .venv/bin/pip install -c constraints.txt .
      - run: .venv/bin/fbpbench sweep --jobs "$JOBS" --json -- "$SUITE" > "$RUNNER_TEMP/sweep.json"
      - name: Publish whatever finished
        if: ${{ !cancelled() }}
        run: |
          jq -r '.results[].id' "$RUNNER_TEMP/sweep.json" | xargs -r .venv/bin/fbpbench publish
          .venv/bin/fbpbench leaderboard
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: leaderboards
          path: leaderboards/
