"""Write docs/api.md from the docstrings: python tools/api_reference.py"""

import dataclasses
import inspect
import re
from collections import defaultdict
from pathlib import Path

import hornbeam as hb
from hornbeam import distributed

PAGE = Path(__file__).parents[1] / "docs" / "api.md"
HEAD = """# API reference

`python tools/api_reference.py` writes this page from the docstrings. `hb` is `import hornbeam as hb`.
"""
ESTIMATORS = {name: getattr(hb, name) for name in sorted(hb.__all__) if inspect.isclass(getattr(hb, name))}
FUNCTIONS = {f"hb.{name}": getattr(hb, name) for name in sorted(hb.__all__) if name not in ESTIMATORS}
FUNCTIONS |= {f"hornbeam.distributed.{name}": getattr(distributed, name) for name in distributed.__all__}


def inline(text):
    """Return reStructuredText as one line of Markdown."""
    parts = " ".join(text.replace("``", "`").split()).split("`")
    parts[::2] = [re.sub(r"([*<])", r"\\\1", part) for part in parts[::2]]
    return "`".join(parts)


def sections(thing):
    """Return a NumPy-style docstring's opening paragraphs, and its sections by title."""
    opening, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", inspect.getdoc(thing) or "", flags=re.MULTILINE)
    return list(map(inline, opening.strip().split("\n\n"))), dict(zip(rest[::2], rest[1::2], strict=True))


def entries(section):
    """Yield the name, type and meaning of each entry in a section."""
    for entry in re.split(r"\n+(?=\S)", section.strip()):
        head, _, meaning = entry.partition("\n")
        name, _, kind = head.partition(" : ")
        yield name, inline(kind), inline(meaning)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def described(thing):
    blocks, parts = sections(thing)
    for title, section in parts.items():
        if title == "Examples":
            continue
        rows = [(f"`{name}`", kind, meaning) for name, kind, meaning in entries(section)]
        if any(kind for _, kind, _ in rows):
            blocks.append(table([title, "Type", "Meaning"], rows))
        else:
            blocks += [f"**{title}** {name}. {meaning}".strip() for name, _, meaning in rows]
    return blocks


def signature(function):
    found = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in found.parameters.values() if p.name != "self"]
    return str(found.replace(parameters=bare, return_annotation=found.empty))


def owners(names, everyone):
    """Name some of the estimators briefly. A stem stands for its classifier and its regressor."""
    if set(names) == set(everyone):
        return "all"
    for role in ("Classifier", "Regressor"):
        if len(names) > 2 and set(names) == {name for name in everyone if name.endswith(role)}:
            return f"{role.lower()}s"
    stems = {name: re.sub("Classifier|Regressor", "", name) for name in ESTIMATORS}
    partial = {stems[name] for name in everyone if name not in names}
    return ", ".join(dict.fromkeys(name if stems[name] in partial else stems[name] for name in names))


def parameters():
    """Return each parameter once, or once for each meaning that it has."""
    users = defaultdict(lambda: defaultdict(list))
    for owner, estimator in ESTIMATORS.items():
        for name, kind, meaning in entries(sections(estimator)[1]["Parameters"]):
            users[name][kind.rpartition(", default=")[0], meaning].append(owner)
    rows = []
    for name, meanings in sorted(users.items()):
        everyone = [owner for names in meanings.values() for owner in names]
        for (kind, meaning), names in meanings.items():
            scope = f" ({owners(names, everyone)})" if len(meanings) > 1 else ""
            rows.append((f"`{name}`{scope}", kind, meaning))
    return table(["Parameter", "Takes", "Meaning"], rows)


def members():
    """Return the methods and properties that hornbeam itself defines, with the first paragraph on each."""
    users = defaultdict(list)
    for owner, estimator in ESTIMATORS.items():
        fields = {field.name for field in dataclasses.fields(estimator)}
        for name in sorted(set(dir(estimator)) - fields):
            home = next(base for base in estimator.__mro__ if name in vars(base))
            if name.startswith(("_", "set_")) or not home.__module__.startswith("hornbeam."):
                continue
            member = getattr(estimator, name)
            call = signature(member) if inspect.isfunction(member) else ""
            users[f"`{name}{call}`", sections(member)[0][0]].append(owner)
    rows = [(name, owners(names, ESTIMATORS), meaning) for (name, meaning), names in sorted(users.items())]
    return table(["Member", "Of", "Meaning"], rows)


def page():
    blocks = [HEAD.strip(), "## Estimators", "Their [parameters](#parameters) and [members](#members) follow."]
    for name, estimator in ESTIMATORS.items():
        blocks += [f"### {name}", f"`hb.{name}{signature(estimator)}`", *sections(estimator)[0]]
    blocks += ["## Parameters", "The defaults are in the signatures above.", parameters()]
    blocks += [
        "## Members",
        "Estimators also have scikit-learn's `score`, `get_params` and `set_params`.",
        members(),
    ]
    blocks.append("## Functions")
    for name, function in FUNCTIONS.items():
        title = name.partition(".")[2]
        blocks += [f"### {title}", f"`{name}{signature(function)}`", *described(function)]
    return "\n\n".join(blocks) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
