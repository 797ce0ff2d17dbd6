"""Suites of runs, and the processes or cluster jobs that train them."""
