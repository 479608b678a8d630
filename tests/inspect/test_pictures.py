import warnings
from itertools import combinations
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from mixed import HOSTILE, chain, classes_of, mixed_table
from sklearn.datasets import load_iris

import hornbeam as hb
from hornbeam.inspect.pictures.scenes import INK
from hornbeam.inspect.wording.abridging import abridged

X, SIGNAL = mixed_table(0)
Y = classes_of(SIGNAL)
TREES = {
    "folded": lambda: hb.DecisionTreeClassifier().fit(X, Y),
    "numbers": lambda: hb.DecisionTreeRegressor(max_depth=3).fit(X, SIGNAL - 5),
    "outputs": lambda: hb.DecisionTreeRegressor(max_depth=2).fit(X, np.outer(SIGNAL, range(9))),
    "multiway": lambda: hb.ID3Classifier().fit(X[[HOSTILE]].fillna("none"), Y),
    "26 classes": lambda: hb.DecisionTreeClassifier().fit(X, SIGNAL.argsort().argsort() // 12),
    "long names": lambda: hb.DecisionTreeClassifier(max_depth=2).fit(
        X.add_suffix(" WIDE" * 30), np.char.multiply(Y, 9)
    ),
    "focus": lambda: hb.DecisionTreeClassifier(threshold={"bad": 0.2}).fit(X, np.where(Y == "bad", Y, "ok")),
    "one leaf": lambda: hb.DecisionTreeRegressor().fit([[0]], [0]),
}


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def texts_of(picture):
    return [text.text for text in ElementTree.fromstring(picture.svg).findall(".//{*}text")]


@pytest.mark.parametrize("name", TREES)
def test_rendered_text_neither_overlaps_nor_leaves_the_picture(name):
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    scene = hb.draw(TREES[name]()).scene
    figure = scene.figure()
    renderer = FigureCanvasAgg(figure).get_renderer()
    extents = [text.get_window_extent(renderer).padded(-1.5) for text in figure.axes[0].texts]
    assert not any(a.overlaps(b) for a, b in combinations(extents, 2))
    assert all(figure.bbox.contains(*corner) for extent in extents for corner in extent.get_points())
    cards = [box for box in scene.boxes if box.radius]
    for a, b in combinations(cards, 2):
        is_stack = a.x - b.x == pytest.approx(3)
        assert (
            is_stack
            or max(a.x - b.x - b.width, b.x - a.x - a.width, a.y - b.y - b.height, b.y - a.y - a.height) > 0
        )


def test_leaves_read_plainly_and_share_a_baseline():
    model = hb.DecisionTreeClassifier().fit([[0]] * 6 + [[1]] * 3 + [[2]] * 2, list("aaaabbbbbcc"))
    picture = hb.draw(model)
    assert {"x[0]?", "11 rows", "b 45%", "a 67%", "4 of 6", "b 100%", "≤ 0.5"} <= set(texts_of(picture))
    assert len({label.y for label in picture.scene.labels if label.bold and label.text.endswith("%")}) == 1
    assert len({edge.width for edge in picture.scene.edges}) > 2


def test_numbers_show_their_spread():
    picture = hb.draw(hb.DecisionTreeRegressor().fit([[0]] * 2 + [[1]] * 2, [1, 3, 10, 18]))
    assert {"8 ± 6.67", "4 rows", "2", "± 1", "14", "± 4"} <= set(texts_of(picture))


def test_names_stay_text():
    picture = hb.draw(TREES["multiway"]())
    assert "<script" not in picture.svg
    assert {"$\\frac$", "two\\nlines", "مستأجر", "nhà ở"} <= set(texts_of(picture))


def test_a_large_tree_folds_but_not_on_the_marked_path():
    model = TREES["folded"]()
    assert sum(" of " in text for text in texts_of(hb.draw(model, max_leaves=6))) == 6
    marked = [box for box in hb.draw(model, X.iloc[0], max_leaves=2).scene.boxes if box.stroke == INK]
    assert len(marked) == model.decision_path(X[:1]).nnz


def test_a_very_deep_tree_is_drawn_in_full():
    assert texts_of(hb.draw(hb.DecisionTreeClassifier().fit(*chain()), max_leaves=None)).count("x[0]?") == 1200


@pytest.mark.parametrize(
    ("suffix", "start"), [("svg", b"<svg"), ("html", b"<!doc"), ("png", b"\x89PNG"), ("PDF", b"%PDF")]
)
def test_save(tmp_path, suffix, start):
    hb.draw(TREES["multiway"]()).save(tmp_path / f"tree.{suffix}")
    assert (tmp_path / f"tree.{suffix}").read_bytes().startswith(start)


def test_an_unknown_format_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"\.svg, \.png"):
        hb.draw(TREES["one leaf"]()).save(tmp_path / "tree.doc")


def test_plot_tree_gives_scikit_learns_annotations():
    notes = hb.plot_tree(hb.DecisionTreeClassifier().fit([[0], [1]], [0, 1]), impurity=False)
    leaves = ["samples = 1\nvalue = [1, 0]", "True  ", "samples = 1\nvalue = [0, 1]", "  False"]
    assert [note.get_text() for note in notes] == ["x[0] <= 0.5\nsamples = 2\nvalue = [1, 1]", *leaves]


@pytest.mark.parametrize("name", ["folded", "multiway"])
def test_plot_trees_nodes_do_not_overlap(name):
    figure, ax = plt.subplots(figsize=(16, 8))
    notes = hb.plot_tree(TREES[name](), max_depth=2, filled=True, ax=ax)
    figure.canvas.draw()
    boxes = [note.get_bbox_patch().get_window_extent() for note in notes if note.get_bbox_patch()]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_one_column_gives_the_fitted_steps():
    x = np.linspace(0, 6, 50)[:, None]
    model = hb.DecisionTreeRegressor(max_depth=2).fit(x, np.sin(x[:, 0]))
    grid, steps = hb.plot_decision_surface(model, x, np.sin(x[:, 0])).lines[0].get_data()
    np.testing.assert_array_equal(steps, model.predict(grid[:, None]))


def test_two_columns_give_regions_and_more_are_refused():
    model = hb.DecisionTreeClassifier().fit(X[[HOSTILE, "seen"]], Y)
    ax = hb.plot_decision_surface(model, X, Y)
    ax.figure.canvas.draw()
    assert set(ax.collections[0].get_array().ravel()) == {0, 1, 2}
    assert "rent" in [label.get_text() for label in ax.get_xticklabels()]
    with pytest.raises(ValueError, match="one or two columns"):
        hb.plot_decision_surface(TREES["folded"](), X, Y)


def test_plot_pruning_shows_the_table():
    model = hb.DecisionTreeClassifier(ccp_alpha="cv_1se").fit(*load_iris(return_X_y=True))
    _, validated, chosen = hb.plot_pruning(model).lines
    np.testing.assert_array_equal(validated.get_ydata(), model.pruning_table_["cv_loss"])
    assert chosen.get_xdata()[0] == model.get_n_leaves()
    with pytest.raises(ValueError, match="ccp_alpha='cv'"):
        hb.plot_pruning(TREES["one leaf"]())


def test_each_merged_cell_of_a_surface_has_the_prediction_of_the_grid_points_in_it():
    rows, y = load_iris(return_X_y=True)
    model = hb.DecisionTreeRegressor(random_state=0).fit(rows[:, :2], y)
    mesh = hb.plot_decision_surface(model, rows[:, :2]).collections[0]
    corners, cells = mesh.get_coordinates(), mesh.get_array()
    edges = corners[0, :, 0], corners[:, 0, 1]
    centres = [np.linspace(ends[0], ends[-1], 801)[1::2] for ends in edges]
    xs, ys = (part.ravel() for part in np.meshgrid(*centres))
    drawn = cells[edges[1].searchsorted(ys) - 1, edges[0].searchsorted(xs) - 1]
    np.testing.assert_array_equal(drawn, model.predict(np.c_[xs, ys]))
    assert cells.size < 2000


def test_a_long_name_keeps_its_end():
    name = (
        "How often in the last twelve months did you or anyone in your household make use of this service: Ferry"
    )
    assert "Ferry" in hb.draw(hb.DecisionTreeClassifier().fit(pd.DataFrame({name: [0, 1]}), [0, 1])).svg


def test_long_names_levels_and_classes_that_differ_in_the_middle_stay_distinct():
    def long(word):
        return f"{'In the last twelve months, ' * 3}by {word}, {'for any reason at all ' * 4}"

    rows = pd.DataFrame({long("ferry"): [0, 1, 0, 0, 0], long("train"): [0, 0, 1, 0, 0]})
    rows["how"] = list(map(long, ["foot", "foot", "foot", "bike", "horse"]))
    classes = list(map(long, ["car", "van", "bus", "cab", "tram"]))
    for focus in (None, classes[0]):
        text = " ".join(texts_of(hb.draw(hb.DecisionTreeClassifier().fit(rows, classes), focus=focus)))
        assert all(
            word in text
            for word in ["ferry", "train", "foot", "bike", "horse", "car", "van", "bus", "cab", "tram"]
        )
        assert "…" in text


def test_no_two_texts_are_abridged_alike():
    rng = np.random.default_rng(0)
    texts = {"".join(rng.choice(list("ab"), rng.integers(10, 90), p=[0.98, 0.02])) for _ in range(150)}
    short = [abridged(text, texts, 20) for text in texts]
    assert len(set(short)) == len(texts)
    assert abridged("a" * 15 + "b" * 30, [], 20) == "a" * 10 + "…" + "b" * 9


def test_letters_that_the_usual_fonts_lack_come_from_another(tmp_path):
    name = "\U0001d49c\u2a0c\u23b0"  # in STIX, which Matplotlib brings
    picture = hb.draw(hb.DecisionTreeClassifier().fit(pd.DataFrame({name: [0, 1]}), [0, 1]))
    with warnings.catch_warnings(action="error"):  # as Matplotlib gives for a missing glyph
        picture.save(tmp_path / "tree.png")


def test_a_letter_that_the_chosen_font_lacks_in_bold_is_drawn_regular(tmp_path):
    import matplotlib

    picture = hb.draw(hb.DecisionTreeClassifier().fit(pd.DataFrame({"\u306e": [0, 1]}), [0, 1]))
    with matplotlib.rc_context({"font.family": "STIXGeneral"}), warnings.catch_warnings(action="error"):
        picture.save(tmp_path / "tree.png")


def test_a_wide_font_stays_inside_its_cards():
    import matplotlib
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    scene = hb.draw(hb.DecisionTreeClassifier().fit(pd.DataFrame({"ill " * 5: [0, 1]}), [0, 1])).scene
    with matplotlib.rc_context({"font.family": "DejaVu Sans Mono"}):
        figure = scene.figure()
        [text] = (text for text in figure.axes[0].texts if "ill" in text.get_text())
        width = text.get_window_extent(FigureCanvasAgg(figure).get_renderer()).width * 72 / figure.dpi
    assert text.get_fontname() == "DejaVu Sans Mono"
    assert width < scene.boxes[0].width


def test_a_png_takes_the_font_that_matplotlib_was_given(tmp_path):
    import matplotlib

    picture = hb.draw(hb.DecisionTreeClassifier().fit([[0], [1]], [0, 1]))
    picture.save(tmp_path / "usual.png")
    with matplotlib.rc_context({"font.family": "DejaVu Serif"}):
        picture.save(tmp_path / "serif.png")
    assert (tmp_path / "usual.png").read_bytes() != (tmp_path / "serif.png").read_bytes()
