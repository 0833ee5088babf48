"""The time, label-time, id and cost columns of a table: their validation, and sorting by time."""
