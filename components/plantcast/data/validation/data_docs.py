"""Data Docs that open offline. As built, they fetch scripts, styles and a tracked logo from outside hosts."""

import re
import shutil
from pathlib import Path

_FETCHING = re.compile(r"<script\b.*?</script>|<style\b.*?</style>|<(?:link|img)\b[^>]*>", re.DOTALL)
_HEAD = """<head>
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
body { font: 15px/1.45 system-ui, sans-serif; margin: 1.5em auto; max-width: 70em; padding: 0 1em }
table { border-collapse: collapse; margin: 0.5em 0 }
th, td { border: 1px solid #ccc; padding: 0.3em 0.7em; text-align: left; vertical-align: top }
nav, button, .modal, .card, .nav { display: none }
.fa-times::before { color: #c00; content: "failed" }
.fa-check-circle::before { color: #080; content: "passed" }
.fa-times, .fa-check-circle { font-style: normal; font-weight: bold }
</style>"""


def make_self_contained(site: Path) -> None:
    """Leaves plain pages. The index goes too, as its tables are drawn by those scripts."""
    pages = {path.relative_to(site).parts[1]: path.read_text("utf-8") for path in site.glob("validations/**/*.html")}
    shutil.rmtree(site)
    site.mkdir()
    for suite, page in pages.items():
        (site / f"{suite}.html").write_text(_FETCHING.sub("", page).replace("<head>", _HEAD, 1), "utf-8")
