"""Metrics and their uncertainty, from stored predictions. Nothing here imports torch."""
