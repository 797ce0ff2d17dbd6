"""`python -m fbpbench`."""

from fbpbench.cli import main

main()
