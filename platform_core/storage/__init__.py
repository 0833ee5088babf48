"""Run records, their identity, the store and the caches."""
