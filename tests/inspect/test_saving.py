"""Every file that a reader writes appears whole or not at all."""

import pytest

import hornbeam as hb

resource = pytest.importorskip("resource")
X, y = [[0], [1], [2], [3]] * 5, [0, 1, 2, 3] * 5


@pytest.mark.parametrize("name", ["report.html", "tree.svg", "tree.html", "tree.png", "tree.pdf", "tree.dot"])
def test_a_failed_save_keeps_the_older_file(name, tmp_path):
    tree, path = hb.DecisionTreeClassifier().fit(X, y), tmp_path / name
    page = hb.report(tree, X, y) if name == "report.html" else hb.draw(tree)
    save = (lambda to: hb.export_graphviz(tree, to)) if name == "tree.dot" else page.save
    save(path)
    older, limits = path.read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))  # as a full disk
    try:
        with pytest.raises(OSError, match="too large"):
            save(path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert path.read_bytes() == older
    assert list(tmp_path.iterdir()) == [path]
