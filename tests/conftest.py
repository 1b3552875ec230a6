import os

import pytest
from hypothesis import settings

# Sums depend on the number of threads, and tests compare weights across processes.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def dinov2_folder(tmp_path_factory):
    from tests.hub import write_dinov2  # Brings NumPy, which must see the variable above.

    return str(write_dinov2(tmp_path_factory.mktemp("dinov2")))
