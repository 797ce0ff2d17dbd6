"""Records, predictions and the folders that hold them. Nothing here imports torch."""
