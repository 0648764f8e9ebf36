import pytest


@pytest.fixture(autouse=True)
def code_cache(tmp_path, monkeypatch):
    """Each test starts with an empty code cache."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache" / "azolla" / "code"
