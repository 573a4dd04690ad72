import pytest

from pyirtbridge.io.tabular import source


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """saved(text or bytes, name) writes a file exactly as given, and returns its path."""
    folder = tmp_path_factory.mktemp("saved")

    def save(content, name="file.csv"):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return folder / name

    return save


@pytest.fixture(params=[None, 16], ids=["whole", "chunked"])
def chunks(request, monkeypatch):
    """Runs a test twice: the second time, nearly every line is a chunk of its own."""
    if request.param:
        monkeypatch.setattr(source, "CHUNK", request.param)
