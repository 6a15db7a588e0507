# Applies to every run.
keep-going: true        # one person's bad file does not stop the others
rerun-incomplete: true
nolock: true            # the workflow holds its own lock, which ends with the process
scheduler: greedy       # the default solves an integer program before every job
drop-metadata: true     # a job's name already says what its results depend on
quiet: [rules, host, reason]
