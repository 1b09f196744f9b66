"""Fill the reference page with every public name, when the site is built."""

import re
from pathlib import Path
from typing import Any

PUBLIC_NAMES = Path(__file__).parents[1] / "fovea_jax/__init__.pyi"


def on_page_markdown(markdown: str, *, page: Any, **_: Any) -> str:
    """MkDocs calls this for each page."""
    if page.file.src_uri != "reference.md":
        return markdown
    imports = re.findall(r"from (\S+) import \(?\s*(\w+)", PUBLIC_NAMES.read_text())
    by_name = sorted(imports, key=lambda pair: pair[1].lower())
    return markdown + "".join(f"\n::: fovea_jax{module}.{name}\n" for module, name in by_name)
