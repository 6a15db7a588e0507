"""Whether a result can be trusted: its robustness to the analyst's choices, and a design's power."""
