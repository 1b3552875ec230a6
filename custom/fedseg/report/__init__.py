"""What people read after a run: the report, the curves and the summary."""
