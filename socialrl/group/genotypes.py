"""Genotypes as labs write them, their codings, and Hardy-Weinberg equilibrium."""

import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import chdtrc, gammaln

from socialrl.errors import UserError, suggest
from socialrl.tables.cells import case_matters

_AMINO_ACIDS = "ala|arg|asn|asp|cys|gln|glu|gly|his|ile|leu|lys|met|phe|pro|ser|thr|trp|tyr|val"
_PAIR = re.compile(rf"({_AMINO_ACIDS}|[a-z])\s*[/|;:_-]?\s*({_AMINO_ACIDS}|[a-z])", re.IGNORECASE)
_GENETIC_NAME = re.compile(r"comt|geno|snp|rs\d{3}|^th($|_)")
_RS4680 = {"G": "Val", "V": "Val", "A": "Met", "M": "Met"}


@dataclass(frozen=True)
class Genotypes:
    """One column's genotypes at a site with two alleles."""

    column: str
    other: str
    counted: str
    copies: pd.Series
    """Of the counted allele, per person; NaN if unknown."""

    @property
    def labels(self) -> list[str]:
        """For 0, 1 and 2 copies."""
        a, b = self.other, self.counted
        return [f"{a}/{a}", f"{a}/{b}", f"{b}/{b}"]

    def standard(self, text: str) -> str:
        """Our spelling of a genotype. Any other text comes back as it is."""
        pair = _alleles(text, self.column, keep_case=self.other.lower() == self.counted.lower())
        if pair and set(pair) <= {self.other, self.counted}:
            return self.labels[pair.count(self.counted)]
        return text

    def factor(self, coding: str = "factor") -> pd.Series:
        """Levels are ordered by the number of counted alleles."""
        none, one, two = self.labels
        labels = {
            "factor": [none, one, two],
            "recessive": [f"{self.other} carrier"] * 2 + [two],
            "dominant": [none] + [f"{self.counted} carrier"] * 2,
        }[coding]
        levels = pd.CategoricalDtype(list(dict.fromkeys(labels)))
        return self.copies.map(dict(enumerate(labels))).astype(object).astype(levels)


def read(cells: pd.Series, declared: bool = False, counted: str | None = None) -> Genotypes | None:
    """The genotypes in a column (indexed by participant), or None if it holds something else.

    Unless `declared`, bare letters such as AC and CA count only under a genetic column name:
    they may as well be orders of conditions.
    """
    column, texts = str(cells.name), cells.dropna().astype(str)
    spellings = sorted(set(texts))
    keep_case = case_matters(spellings)
    pairs = {text: _alleles(text, column, keep_case) for text in spellings}
    known = {text: pair for text, pair in pairs.items() if pair}
    as_labels = f"To use the column as plain labels, write C({column}) in the formula."
    expected = declared or bool(known and _GENETIC_NAME.search(column))
    if expected and (unknown := [text for text in spellings if text not in known]):
        raise UserError(
            f"Column {column!r}, {texts.index[texts == unknown[0]][0]}: {unknown[0]!r} is not a "
            "genotype such as Val/Met, ValMet or AG. Correct it, or write n/a if it is unknown. "
            + as_labels
        )
    if not known or len(known) < len(pairs):
        return None
    frequency = Counter(allele for text in texts for allele in known[text])
    if expected and len(frequency) > 2:
        raise UserError(
            f"Column {column!r} has the alleles {', '.join(sorted(frequency))}. Write every "
            f"genotype with the same two alleles, from the same strand. {as_labels}"
        )
    explicit = all(len(text) > 2 for text in spellings)
    biological = all(len(allele) == 3 or allele in "ACGT" for allele in frequency)
    if len(frequency) != 2 or not (expected or (explicit and biological)):
        return None

    names = sorted(frequency, key=lambda allele: (allele != "Met", frequency[allele], allele))
    if counted is not None:
        chosen = _allele(counted, column, keep_case)
        if chosen not in names:
            raise UserError(f"Column {column!r} has no allele {counted!r}. {suggest('', names)}")
        names.sort(key=lambda allele: allele != chosen)
    copies = texts.map({text: pair.count(names[0]) for text, pair in known.items()})
    return Genotypes(column, names[1], names[0], copies.reindex(cells.index).astype(float))


def _alleles(text: str, column: str, keep_case: bool) -> list[str] | None:
    match = _PAIR.fullmatch(text.strip().strip("()"))
    return [_allele(name, column, keep_case) for name in match.groups()] if match else None


def _allele(name: str, column: str, keep_case: bool) -> str:
    if keep_case:
        return name
    # COMT has other sites with A and G, which do not mean Met and Val.
    is_rs4680 = re.search(r"rs4680(?!\d)", column) or (
        "comt" in column and not re.search(r"rs\d", column)
    )
    return _RS4680.get(name.upper(), name.capitalize()) if is_rs4680 else name.capitalize()


def hardy_weinberg(counts: np.ndarray) -> dict[str, float]:
    """Pearson's test, and the exact test (Wigginton et al. 2005), from three genotype counts."""
    n, copies = counts.sum(), counts[1] + 2 * counts[2]
    share = copies / (2 * n)
    expected = n * np.array([(1 - share) ** 2, 2 * share * (1 - share), share**2])
    chi2 = ((counts - expected) ** 2 / expected).sum() if expected.all() else 0.0

    rare = min(copies, 2 * n - copies)
    mixed = np.arange(rare % 2, rare + 1, 2)
    log_ways = mixed * np.log(2) - sum(
        gammaln(count + 1) for count in (mixed, (rare - mixed) / 2, n - (rare + mixed) / 2)
    )
    chance = np.exp(log_ways - log_ways.max())
    as_rare = chance <= chance[counts[1] // 2] * (1 + 1e-9)
    return {
        "frequency": share,
        "hwe_chi2": chi2,
        "hwe_p_chi2": chdtrc(1, chi2),
        "hwe_p_exact": chance[as_rare].sum() / chance.sum(),
    }
