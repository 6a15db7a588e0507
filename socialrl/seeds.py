"""Random streams that depend on what they are for, never on the order of the work."""

import hashlib

import numpy as np


def random_stream(seed: int, *labels: object) -> np.random.Generator:
    """The generator for one purpose, such as `random_stream(0, "fit", "sub-01", "rw_cue")`."""
    digest = hashlib.sha256("\0".join(map(str, (seed, *labels))).encode()).digest()
    return np.random.default_rng(int.from_bytes(digest[:16], "little"))
