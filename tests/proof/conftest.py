import pytest

from proof.programs import Rig


@pytest.fixture
def rig(simulated):
    return Rig(simulated, simulated.device)
