"""Everything that code emitted by s2sad imports. It needs only NumPy."""
