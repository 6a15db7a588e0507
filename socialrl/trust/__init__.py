"""Whether a result can be trusted: its robustness to other choices, and a design's power."""
