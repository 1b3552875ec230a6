import os

from hypothesis import settings

# Sums depend on the number of threads, and tests compare weights across processes.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")
