"""Which code this is."""

import hashlib
from functools import cache
from pathlib import Path

PACKAGE_FOLDER = Path(__file__).parent


@cache
def source_digest() -> str:
    """Changes with any line of the library, so it also tells edited checkouts apart."""
    return digest_of(PACKAGE_FOLDER)


def digest_of(library: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(library.rglob("*.py")):
        digest.update(path.relative_to(library).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:16]
