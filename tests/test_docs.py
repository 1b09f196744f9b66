import gzip
import re
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from tiny_networks import skip_if_offline

import fovea_jax as fj
from fovea_jax.cli import main
from fovea_jax.cli.parsing import parse

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def python_programs(page):
    """Each block is a program of its own, but for the tutorial's, which follow one another."""
    blocks = re.findall(r"```python\n(.*?)```", page.read_text(), re.S)
    return ["".join(blocks)] if page.name == "first-search.md" else blocks


BLOCKS = [
    pytest.param(block, id=f"{page.stem}-{number}")
    for page in PAGES
    for number, block in enumerate(python_programs(page))
]
# Later flags win, so these shorten a command. Other tests make real training steps.
SHORTER = {
    "train": "--what.steps 0 --where.steps 0 --plain.steps 0 --varied.steps 0",
    "evaluate": "--trials 2 --pictures 0 --fixed-only",
    "psychophysics": "--trials 2 --model paper --contrasts 0.7",
    "sweep": "--trials 2",
}


def shell_lines(page):
    blocks = "".join(re.findall(r"```sh\n(.*?)```", page.read_text(), re.S))
    lines = blocks.replace("\\\n", "").replace("--steps 300", "--steps 1").splitlines()
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.slow
@pytest.mark.usefixtures("small_batches")
def test_python_blocks_run(block, tmp_path, monkeypatch):
    if re.search(r'load_model\("(photo|human)"\)|load_pretrained', block):
        skip_if_offline()
    monkeypatch.chdir(tmp_path)
    exec(block.replace("TRIALS = 4, 200", "TRIALS = 4, 8"), {"__name__": "__main__"})


@pytest.fixture
def users_files(digits, tmp_path, monkeypatch):
    """What the pages suppose that a reader has. Digits stand in for the pictures and clothes."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FOVEA_DATA_DIR", ".")
    for folder in ("pictures", "holiday", "photos", "targets/cup", "targets/key"):
        Path(folder).mkdir(parents=True)
        for number in range(10 if "/" in folder else 3):
            picture = np.pad(digits.images[number, ..., 0], 0 if "/" in folder else (5, 60))
            Image.fromarray(picture).save(f"{folder}/{number}.png")
    Path("fashion-mnist").mkdir()
    for split in ("train", "t10k"):
        for name, array in (("images-idx3", digits.images[..., 0]), ("labels-idx1", digits.labels)):
            array = array.repeat(6, 0).astype(np.uint8)
            header = bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes()
            packed = gzip.compress(header + array.tobytes(), 1)
            Path(f"fashion-mnist/{split}-{name}-ubyte.gz").write_bytes(packed)


def as_case(page):
    marks = [pytest.mark.long] if page.name in ("experiments.md", "tutorial.md") else []
    return pytest.param(page, id=page.name, marks=marks)


@pytest.mark.parametrize("page", [*map(as_case, filter(shell_lines, PAGES))])
@pytest.mark.slow
@pytest.mark.usefixtures("small_batches")
def test_shell_blocks_run(page, users_files):
    for program, *words in shell_lines(page):
        if program == "fovea" and words[0] == "figures":
            assert parse(words).command.out.name == "figures"  # It runs in test_page.py.
        elif program == "fovea" and "gru" in " ".join(words):
            assert (ROOT / "examples" / words[words.index("--plugin") + 1]).exists()
            # It would stay registered here, so test_own_parts.py runs such commands.
        elif program == "fovea":
            shorter = "--trials 2" if "--task" in words else SHORTER.get(words[0], "")
            assert main([*words, *shorter.split()]) == 0
        elif program == "python":
            subprocess.run([sys.executable, ROOT / words[0], *words[1:]], check=True)
        elif program == "make":
            # Running these would install the package and start the tests over again.
            subprocess.run(["make", "--dry-run", *words], cwd=ROOT, check=True)
        else:
            assert program in ("pip", ".ci/run", ".ci/installs")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_api_page_lists_every_public_name():
    listed = set(re.findall(r"`(\w+)", (ROOT / "docs/api.md").read_text()))
    assert set(fj.__all__) <= listed
    assert all(getattr(fj, name) for name in fj.__all__)
