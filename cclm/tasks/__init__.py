"""The tasks that ship with cclm. A recipe names one by its module."""
