"""What regressors and contrasts are called."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from socialrl.config.first_level import Event, FirstLevel
from socialrl.tables import label_key

ANY_LEVEL = r"(?:(?!_x_)\w)+"
MIXED_LEVELS = (
    "{name!r} cannot be used together with an unsplit name, under which the levels share one "
    "slope. Name the levels, or make two contrasts."
)
Expression = str | list[str]


@dataclass(frozen=True)
class Term:
    """One task column of a design, or the regressor behind its basis functions."""

    name: str
    unsplit: str
    """The name without its level. In a contrast it stands for one slope shared by all levels."""
    family: str = ""
    """Terms that come to share slopes together: an event's modulators, or the event itself."""
    level: str | None = None
    sd: float = 1.0
    """What the modulator was divided by."""


def _word(text: str) -> str:
    return re.sub(r"\W+", "_", text.lower()).strip("_")


def level_name(cell: Any) -> str | None:
    """A level as it appears in names: `joint`, `1` (also for true), `minus1`, `0p5`."""
    key = label_key(cell)
    if isinstance(key, float):
        return f"{key + 0.0:.12g}".replace("-", "minus").replace(".", "p").replace("+", "")
    return None if key is None else _word(key)


def event_term(name: str, event: Event, level: str | None, modulator: str | None = None) -> Term:
    name = name.lower()
    split = "" if level is None else f"_{_word(event.split_by or '')}_{level}"
    modulated = "" if modulator is None else f"_x_{_word(modulator)}"
    return Term(name + split + modulated, name + modulated, name + modulated[:2], level)


def extra_term(name: str, kind: str) -> Term:
    """The regressor for an event's `missed` trials or its `response_time`."""
    return Term(f"{name.lower()}_{kind}", f"{name.lower()}_{kind}")


def basis_suffixes(hrf: str) -> list[str]:
    return ["", *(f"_{part}" for part in hrf.split(" + ")[1:])]


def regressor_names(
    settings: FirstLevel, levels: Mapping[str, Iterable[str]] | None = None
) -> list[str]:
    """Every name that a contrast may use. `levels` gives those of split events, by event."""
    terms = []
    for name, event in settings.events.items():
        for level in [None, *(levels or {}).get(name, [])]:
            modulators = [None, *(modulator.column for modulator in event.modulators)]
            terms += [event_term(name, event, level, modulator) for modulator in modulators]
        terms.append(extra_term(name, "missed"))
        terms += [extra_term(name, "response_time")] if event.response_time else []
    return [term.name + suffix for term in terms for suffix in basis_suffixes(settings.hrf)]


def name_pattern(settings: FirstLevel, levels: Mapping[str, Iterable[str]] | None = None) -> str:
    """A regular expression for those names. An event not in `levels` may have any level."""
    unknown = {name: [ANY_LEVEL] for name, event in settings.events.items() if event.split_by}
    return "|".join(regressor_names(settings, {**unknown, **(levels or {})}))


def contrast_expressions(settings: FirstLevel) -> dict[str, Expression]:
    """The configured contrasts; by default one per modulator or, with none, one per event."""
    names = [
        event_term(name, event, None, modulator.column).name
        for name, event in settings.events.items()
        for modulator in event.modulators
    ]
    defaults: dict[str, Expression] = {name: name for name in names or settings.events}
    return dict(settings.contrasts) or defaults
