"""What a plugin hands over. Importing these modules loads neither NumPy nor torch."""
