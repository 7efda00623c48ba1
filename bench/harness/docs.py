"""Keeps the measured parts of docs/performance.md current."""

import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"


def refresh(section: str, text: str) -> None:
    """Replaces what stands between `<!-- section -->` and the next `<!-- end -->`."""
    page = DOCS / "performance.md"
    pattern = rf"(<!-- {section} -->\n).*?(<!-- end -->)"
    updated, count = re.subn(
        pattern, lambda found: f"{found[1]}\n{text}\n\n{found[2]}", page.read_text("utf-8"), flags=re.DOTALL
    )
    if count != 1:
        raise SystemExit(f"{page} must have one section marked <!-- {section} -->")
    page.write_text(updated, "utf-8")
