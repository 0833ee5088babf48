"""Tables that are assembled from parts: several files, chunks in memory, JSON Lines and LIBSVM."""
