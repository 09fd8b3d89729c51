"""What emitted code needs at run time: adjoint memory, and steps that are resolved as they run."""
