"""Exact, fast decision trees and forests, straight from raw tables."""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported on first use, so the command starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__version__ = "0.1.0"
