"""What users do, from Python or from the command line: one module for each."""
