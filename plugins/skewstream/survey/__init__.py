"""The shipped results of the survey's benchmark, comparisons with them, and recommendations from them."""
