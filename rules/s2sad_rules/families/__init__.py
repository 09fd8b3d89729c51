"""The rules, a module for each family. Every module here is loaded before the first look-up.

A module whose name starts with an optional library's, as in `scipy_special`, is loaded only once
the user has imported that library.
"""

OPTIONAL_LIBRARIES = ("scipy", "statistics")
