"""Statistical tests for comparing learners."""
