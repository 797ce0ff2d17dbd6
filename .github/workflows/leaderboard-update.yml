# Two pull requests can each be current and still leave the pages stale once both are merged.
name: Regenerate the leaderboards
on:
  push:
    branches: [main]
permissions:
  contents: write
concurrency: leaderboards
jobs:
  regenerate:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
        with:
          ref: main
      - uses: ./.github/actions/install
      - run: fbpbench leaderboard && fbpbench leaderboard --check
      - name: Commit the pages if they changed
        run: |
          git add leaderboards
          git diff --cached --quiet && exit 0
          git config user.name "github-actions[bot]"
          git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
          git commit -m "Regenerate the leaderboards"
          git push
