"""Which code this is."""

import hashlib
from functools import cache
from pathlib import Path

PACKAGE_FOLDER = Path(__file__).parent


@cache
def source_digest() -> str:
    """Changes with any line of the library, so it also tells edited checkouts apart."""
    digest = hashlib.sha256()
    for path in sorted(PACKAGE_FOLDER.rglob("*.py")):
        digest.update(path.relative_to(PACKAGE_FOLDER).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:16]
