"""The workflow's steps. Each reads results, calls a computing package, and writes results."""
