def methods(stored):
    return ""
