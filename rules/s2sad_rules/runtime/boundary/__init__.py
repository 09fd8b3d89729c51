"""Where a caller meets emitted code: arguments, results, and the promises about both."""
