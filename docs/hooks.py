"""When the site is built: add the README and the changelog, and list every public name."""

import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).parents[1]
PUBLIC_NAMES = ROOT / "fovea_jax/__init__.pyi"


def on_files(files: Files, *, config: Any) -> Files:
    """MkDocs calls this once. In the site, these two lie beside the pages that they link to."""
    for source, page in (("README.md", "index.md"), ("CHANGELOG.md", "CHANGELOG.md")):
        text = (ROOT / source).read_text(encoding="utf-8").replace("](docs/", "](")
        files.append(File.generated(config, page, content=text))
    return files


def on_page_markdown(markdown: str, *, page: Any, **_: Any) -> str:
    """MkDocs calls this for each page."""
    if page.file.src_uri != "reference.md":
        return markdown
    imports = re.findall(r"from (\S+) import \(?\s*(\w+)", PUBLIC_NAMES.read_text())
    by_name = sorted(imports, key=lambda pair: pair[1].lower())
    return markdown + "".join(f"\n::: fovea_jax{module}.{name}\n" for module, name in by_name)
