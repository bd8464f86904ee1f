import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data():
    """The folder of real data, which is not part of the repository."""
    folder = Path(os.environ.get("CACHEGAP_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(f"no real data in {folder}; set CACHEGAP_DATA")
    return folder
