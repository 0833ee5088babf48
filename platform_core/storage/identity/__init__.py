"""Run identity: which records are the same run, which are superseded, and how each is named."""
