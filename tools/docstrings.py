"""Write each public estimator's parameters and attributes into its docstring: python tools/docstrings.py

An editor shows the docstring in the source, so the text has to be there. It is copied from the one place where
each parameter is declared, and from the docstring of each fitted attribute's property.
"""

import ast
import dataclasses
import inspect
import re
import textwrap
from pathlib import Path

import hornbeam as hb
from hornbeam.estimators.parameters import describe

SOURCE = Path(__file__).parents[1] / "src"
WIDTH = 115
WRITTEN = re.compile(r"^    (Parameters|Attributes)\n    -+\n(?:    .+\n)+\n", re.MULTILINE)
EXAMPLES = "    Examples\n    --------\n"


def entry(head, meaning):
    """Return an entry of a NumPy-style section. Its head has to stay on one line."""
    body = textwrap.fill(meaning, WIDTH, initial_indent=" " * 8, subsequent_indent=" " * 8)
    return f"    {head}\n{body}\n"


def parameters(estimator):
    for field in sorted(dataclasses.fields(estimator), key=lambda field: bool(field.kw_only)):
        takes, meaning = describe(field.metadata["allowed"]), field.metadata["doc"]
        head = f"{field.name} : {takes}, default={field.default!r}"
        if len(head) > WIDTH - 4:
            head, meaning = f"{field.name} : see below, default={field.default!r}", f"{meaning} It takes {takes}."
        yield entry(head, meaning)


def attributes(estimator):
    for name, member in inspect.getmembers(estimator, lambda member: isinstance(member, property)):
        if name.endswith("_") and not name.startswith("_"):
            yield entry(name, " ".join(inspect.getdoc(member).partition("\n\n")[0].split()))


def sections(estimator):
    parts = {"Parameters": parameters(estimator), "Attributes": attributes(estimator)}
    return "".join(f"    {title}\n    {'-' * len(title)}\n{''.join(lines)}\n" for title, lines in parts.items())


def sources():
    """Return the text that each file of public estimators should have."""
    texts = {}
    for estimator in filter(inspect.isclass, (getattr(hb, name) for name in hb.__all__)):
        path = SOURCE.joinpath(*estimator.__module__.split(".")).with_suffix(".py")
        text = texts.get(path) or path.read_text("utf-8")
        [found] = [node for node in ast.parse(text).body if getattr(node, "name", "") == estimator.__name__]
        old = ast.get_source_segment(text, found.body[0])
        if EXAMPLES not in old:
            raise ValueError(f"The docstring of {estimator.__name__} has no examples.")
        texts[path] = text.replace(old, WRITTEN.sub("", old).replace(EXAMPLES, sections(estimator) + EXAMPLES))
    return texts


if __name__ == "__main__":
    for path, text in sources().items():
        path.write_text(text, encoding="utf-8")
