"""Importing this does what numba otherwise does in every process, as it first loads a function."""

from numba.core.registry import cpu_target

cpu_target.target_context.refresh()
