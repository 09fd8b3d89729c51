"""Library functions as plain Python, which kernels inline and differentiate like the user's code.

Each module here is imported for its `@restates` lines.
"""

import importlib
import pkgutil

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
