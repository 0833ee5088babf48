"""Tables and charts of a stream's classes, and of each learner's results by class."""
