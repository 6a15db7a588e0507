"""Every figure in the docs: `python -m benchmarks [--quick] [NAME ...]`, on an idle machine."""

import subprocess
import sys

NAMES = [
    *("study", "first_level", "permutations", "fits", "trust", "report", "check", "workflow"),
    *("growth", "family_wise_error", "preprocess"),
]

options = [argument for argument in sys.argv[1:] if argument.startswith("-")]
for name in [argument for argument in sys.argv[1:] if argument not in options] or NAMES:
    print(f"\n### {name}\n", flush=True)
    # A process each, so that none finds another's libraries loaded or memory taken.
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], check=True)
