"""Studies: a grid of runs from one file, and the tables and plots that compare them."""
