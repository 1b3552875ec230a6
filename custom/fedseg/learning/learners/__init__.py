"""One file a learner. `fedseg.catalog` gives each its name."""
