import pytest

from orchestration.ray_session import ray_session


@pytest.fixture(scope="session")
def shared_ray():
    """Stands for a Ray that the caller started, and spares each test the start-up."""
    with ray_session(None):
        yield
