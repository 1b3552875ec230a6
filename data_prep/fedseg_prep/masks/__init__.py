"""Mask images in, labels out: `values` reads a file, `smoothing` finds soft edges, `meaning` gives values classes."""
