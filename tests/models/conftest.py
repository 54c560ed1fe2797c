import pytest
from support import tiny_models


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    return lambda name: f"hf:{root / name}" if (root / name).exists() else tiny_models.save(name, root / name)
