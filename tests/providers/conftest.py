import pytest

from tests.support.fake_calls import FAKES, connecting


@pytest.fixture
async def connect():
    async with connecting() as connect:
        yield connect


@pytest.fixture(params=FAKES)
def provider(request):
    return request.param


@pytest.fixture
async def caller(connect, provider):
    """Each adapter in turn, on its own fake."""
    return await connect(provider)
