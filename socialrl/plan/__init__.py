"""Turns a checked study into jobs, and hands them to Snakemake."""
