"""The Studio's tabs, one per module."""
