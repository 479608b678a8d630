"""The fonts in which Matplotlib paints a picture."""

import re
from collections.abc import Iterable
from typing import Any

USUAL_FONTS = ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"]
_REGULAR = (400, 500, "normal", "regular")
_UNFIT = ("Last Resort", "cm")  # one has a box for every letter, and the others have letters in the wrong places
_LATIN = re.compile("[ -ɏ…]*")


def font_families(texts: Iterable[str]) -> list[str]:
    """Return the fonts that Matplotlib was given, the usual ones, and others for the letters that those lack."""
    from matplotlib import rcParams, rcParamsDefault
    from matplotlib.font_manager import fontManager

    installed = {font.name for font in fontManager.ttflist}
    has_chosen = any(rcParams[key] != rcParamsDefault[key] for key in ("font.family", "font.sans-serif"))
    families: list[str] = rcParams["font.family"] * has_chosen
    families += [name for name in USUAL_FONTS if name in installed]
    lacking = {letter for text in texts for letter in text if not letter.isascii()}
    regular = (font for font in fontManager.ttflist if font.style == "normal" and font.weight in _REGULAR)
    for font in sorted(regular, key=lambda font: (font.name not in families, "Sans" not in font.name, font.name)):
        if lacking and not font.name.startswith(_UNFIT) and (found := _letters_in(font.fname, lacking)):
            families += [font.name] * (font.name not in families)
            lacking -= found
    return families


def _letters_in(path: str, letters: set[str]) -> set[str]:
    from matplotlib.font_manager import get_font

    try:
        font = get_font(path)
    except (OSError, RuntimeError):  # it was removed since Matplotlib listed it, or is one of bitmaps
        return set()
    return {letter for letter in letters if font.get_char_index(ord(letter))}


def fitted_font(families: list[str], text: str, size: float, is_bold: bool, room: float) -> Any:
    """Return the font for a line, made smaller if the line would be wider than the `room` that it was given."""
    from matplotlib.font_manager import FontProperties, fontManager
    from matplotlib.textpath import text_to_path

    upright = (
        font for font in fontManager.ttflist if is_bold and font.style == "normal" and font.name in families
    )
    has_bold = {font.name: font.fname for font in upright if font.weight in (700, "bold")}
    if is_bold and not _LATIN.fullmatch(text):  # a font that was chosen for its letters may lack them in bold
        is_bold = set(text) <= set().union(*(_letters_in(path, set(text)) for path in has_bold.values()))
    own = [name for name in families if name in has_bold or name == families[0]] if is_bold else families
    font = FontProperties(family=own, size=size, weight="bold" if is_bold else "normal")
    if (width := text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]) > room:
        font.set_size(size * room / width)
    return font
