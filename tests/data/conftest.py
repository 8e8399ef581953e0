import pytest

from plantcast.config import Reading
from plantcast.data.reading import read_records


@pytest.fixture
def read(tmp_path):
    """Reads text or bytes as a file with no extension."""

    def read(content, **options):
        (tmp_path / "data").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_records(tmp_path / "data", Reading(**options))

    return read
