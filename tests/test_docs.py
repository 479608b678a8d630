"""The examples in the docstrings give what they say, and the manual's run, each page from top to bottom."""

import doctest
import inspect
import re
import shutil
from pathlib import Path

import pytest

import hornbeam as hb

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if EXAMPLE.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in EXAMPLE.findall(page.read_text("utf-8")):
        exec(compile(example, str(page), "exec"), names)
    assert names.keys() > {"__builtins__"}


@pytest.mark.parametrize("name", hb.__all__)
def test_the_examples_in_a_docstring(name):
    thing, runner = getattr(hb, name), doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE)
    for found in doctest.DocTestFinder().find(thing, name, extraglobs={"hb": hb}):
        runner.run(found)
    assert not runner.failures
    assert runner.tries or not inspect.isclass(thing)
