"""Pages, figures and the Methods text, made from the stored results."""
