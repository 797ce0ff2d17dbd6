"""The contract checks behind `fbpbench plugin check`. Every built-in passes them."""
