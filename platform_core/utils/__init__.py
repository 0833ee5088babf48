"""Cancellation, timeouts and text formatting, which every layer uses."""
