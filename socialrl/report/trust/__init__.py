"""What the pages and the Methods say about recovery, robustness and power."""
