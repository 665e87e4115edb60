"""Reading and writing files: text, tables, names, paths and the cache. Nothing here knows a task."""
