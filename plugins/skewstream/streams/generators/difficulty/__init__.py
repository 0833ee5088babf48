"""The generator of data difficulty factors: cluster geometry, drifts and sampling."""
