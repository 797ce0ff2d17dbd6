"""The built-in models, losses and fusions. They use the public API alone, as any plugin does."""
