"""Training and running networks and estimators. The only part of the core that imports torch."""
