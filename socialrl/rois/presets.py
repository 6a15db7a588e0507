"""Built-in regions, as labels of HCPex (Huang et al. 2022) in MNI152NLin2009cAsym."""

# (left label, right label)
_ACCUMBENS = [(384, 417)]
_CAUDATE_AND_PUTAMEN = [(383, 416), (382, 415)]
_SEPTAL_NUCLEUS = [(392, 425)]
_BASAL_NUCLEUS = [(393, 426)]
_SNC_SNR_VTA = [(388, 421), (389, 422), (390, 423)]
# Areas 10r, 10v, 9m, a24, d32, p32, s32 and 10d.
_MEDIAL_PREFRONTAL = [(left, left + 180) for left in (134, 135, 139, 140, 143, 146, 149, 150)]

_REGIONS = {
    "striatum": _ACCUMBENS + _CAUDATE_AND_PUTAMEN,
    "ventral_striatum": _ACCUMBENS,
    "dorsal_striatum": _CAUDATE_AND_PUTAMEN,
    "mpfc": _MEDIAL_PREFRONTAL,
    "midbrain": _SNC_SNR_VTA,
    "septum": _SEPTAL_NUCLEUS,
    "basal_forebrain": _SEPTAL_NUCLEUS + _BASAL_NUCLEUS,
}

PRESETS: dict[str, list[int]] = {
    region + suffix: [pair[side] for pair in pairs for side in sides]
    for region, pairs in _REGIONS.items()
    for suffix, sides in (("", (0, 1)), ("_left", (0,)), ("_right", (1,)))
}
