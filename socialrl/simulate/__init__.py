"""Whole studies with planted effects. `study.simulate_study` writes one."""
