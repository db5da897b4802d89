import pytest
from rank_pool import RankPool


@pytest.fixture(scope="session")
def pool(tmp_path_factory):
    rank_pool = RankPool(4, tmp_path_factory.mktemp("stores"))
    yield rank_pool
    rank_pool.close()
