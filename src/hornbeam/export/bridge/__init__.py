"""Fitted trees and forests from scikit-learn, and to it. Only this package uses scikit-learn's private parts."""

from hornbeam.export.bridge.incoming import from_sklearn
from hornbeam.export.bridge.outgoing import to_sklearn

__all__ = ["from_sklearn", "to_sklearn"]
