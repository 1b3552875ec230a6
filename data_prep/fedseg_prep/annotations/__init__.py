"""Exports of annotation tools. Each reader lists frames and their shapes; `importer` makes labels of them."""
