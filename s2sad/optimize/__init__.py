"""Rewrites that remove work or clutter and change no result."""
