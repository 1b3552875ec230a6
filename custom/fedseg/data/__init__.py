"""The site folder, and everything that reads or makes one. Nothing here imports torch."""
