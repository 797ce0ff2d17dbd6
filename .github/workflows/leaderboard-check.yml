# Needs no GPU, dataset or secret, so it runs on pull requests from forks.
name: Check the leaderboards
on: pull_request
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: ./.github/actions/install
      - run: fbpbench leaderboard --check
