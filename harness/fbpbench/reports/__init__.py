"""Leaderboards, tables and plots, from records alone. Nothing here imports torch."""
