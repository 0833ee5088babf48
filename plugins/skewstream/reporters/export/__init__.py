"""Renders reports as files, HTML pages and terminal text."""
