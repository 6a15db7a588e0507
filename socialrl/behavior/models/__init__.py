"""The built-in paradigms, one file each."""

from socialrl.behavior.models import advice, bandit, self_other

PARADIGMS = {p.name: p for p in (advice.paradigm, self_other.paradigm, bandit.paradigm)}
