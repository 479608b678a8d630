"""From any input to a schema and canonical arrays, and from those to ranks."""
