"""A stand-in for CuPy that computes on the host; docs/fake-device.md describes it."""
