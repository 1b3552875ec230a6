"""Outside formats in, site folder out: the `fedseg-prep` command."""
