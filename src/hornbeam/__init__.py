"""Exact, fast decision trees and forests, straight from raw tables."""

# scikit-learn needs these two, and they cannot be imported by a thread that has outlived the main one.
import concurrent.futures.process
import concurrent.futures.thread  # noqa: F401

import lazy_loader

from hornbeam.collector import collector_paused

# The public names are listed in __init__.pyi. Each is imported on first use, so the command starts at once.
_import_name, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
__getattr__ = collector_paused()(_import_name)  # importing Numba would set off a full collection
__version__ = "0.1.0"
