import pytest

from support.rays import probe_of


@pytest.fixture
def probe(gpu):
    return probe_of(gpu)
