"""From files on disk to folds of cropped faces."""
