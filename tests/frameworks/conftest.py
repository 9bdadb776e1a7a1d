import one_bounce
import pytest
from support import Restartable


@pytest.fixture
def bounce(client):
    return client.session(one_bounce.scene(outputs=["x"]))


@pytest.fixture
def restartable(binary):
    server = Restartable(binary)
    yield server
    server.kill()
