"""The manual agrees with the code: its examples run, its links lead somewhere, and the reference is current."""

import contextlib
import re
from pathlib import Path

import numpy as np
import PIL.Image
import pytest

import pumice
from codegen import reference

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCED = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return FENCED.sub("", text_of(page))


def blocks_of(page):
    """Each Python block, moved down to its own line, so that a traceback points into the page."""
    text = text_of(page)
    found = [block for block in FENCED.finditer(text) if block[1] == "python"]
    return ["\n" * text.count("\n", 0, block.start(2)) + block[2] for block in found]


def links_of(page):
    return re.findall(r'(?:\]\(|src=")(?!\w+://)([^)"#]*)#?([^)"]*)', re.sub(r"`[^`]*`", "", prose_of(page)))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.mark.gpu
@each([page for page in PAGES if blocks_of(page)])
def test_the_blocks_run_under_validation(page, monkeypatch, tmp_path):
    """Those of one page run in order, in one namespace, with `np`, `pumice`, `gpu` and a photo.jpg."""
    monkeypatch.chdir(tmp_path)
    PIL.Image.open(ROOT / "docs/images/demo.jpg").resize((256, 144)).save("photo.jpg")
    start = pumice.Device.__init__
    with contextlib.ExitStack() as devices:

        def validating(device, *arguments, **options):
            start(device, *arguments, **options | {"validate": True})
            devices.enter_context(device)  # closing raises what the layer has reported

        monkeypatch.setattr(pumice.Device, "__init__", validating)
        names = {"__name__": "__main__", "np": np, "pumice": pumice, "gpu": pumice.Device()}
        for block in blocks_of(page):
            exec(compile(block, page, "exec"), names)


@each(PAGES)
def test_the_links_lead_somewhere(page):
    def found(path, anchor):
        target = page.parent / path if path else page
        return target.exists() and (not anchor or anchor in anchors_of(target))

    assert [link for link in links_of(page) if not found(*link)] == []


@each(PAGES)
def test_the_named_paths_exist(page):
    """A path in backticks starts at the root or at the package, with one of their folders."""
    bases = [ROOT, ROOT / "src/pumice"]
    folders = {"benchmarks", "codegen", "docs", "examples", "src", "tests", "typings", ".ci"}
    folders |= {path.parent.name for path in bases[1].glob("*/__init__.py")}
    words = " ".join(re.findall(r"`([^`]+)`", prose_of(page))).split()
    paths = [word.partition("::")[0] for word in words if "/" in word and word.partition("/")[0] in folders]
    assert [path for path in paths if not any(list(base.glob(path.rstrip("/"))) for base in bases)] == []


def test_the_readme_lists_every_page():
    listed = {ROOT / path for path, _ in links_of(ROOT / "README.md")}
    assert [page.name for page in PAGES if page not in listed] == ["README.md"]


def test_the_chinese_readme_keeps_up():
    def code(page):
        return [re.sub(r" +# .*", "", block[2]) for block in FENCED.finditer(text_of(page))]

    def table(page):
        rows = [row for row in text_of(page).splitlines() if row.startswith("|")]
        return [re.findall(r"`[^`]+`|\w+\.md[^)]*|src/[^)]*", row) for row in rows]

    chinese = ROOT / "README.zh-CN.md"
    assert code(chinese) == code(ROOT / "README.md")
    assert list(map(sorted, table(chinese))) == list(map(sorted, table(ROOT / "docs/concepts.md")))


def test_the_reference_is_current():
    assert text_of(reference.PAGE) == reference.render(), f"Run `{reference.COMMAND}`."


def test_the_reference_has_every_public_name():
    assert {name.lower() for name in pumice.__all__} <= anchors_of(reference.PAGE)
