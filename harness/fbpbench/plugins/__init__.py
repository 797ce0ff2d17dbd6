"""Finding plugins, resolving their options, and hashing their source."""
