"""The rules, in a folder for each library. A folder loads once the user has imported its library.

In `python`, each module but `numbers` waits for the standard module that it is named after.
"""
