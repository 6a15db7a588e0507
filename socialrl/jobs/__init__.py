"""What Snakemake schedules: jobs that are named by everything their results depend on."""
