"""Follow a call at run time: `dispatch` picks the handler that fits the callee."""
