"""From derivatives in IR to readable Python, and to functions that run it."""
