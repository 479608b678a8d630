import contextlib
import signal

import pytest


@contextlib.contextmanager
def ended_by_ctrl_c():
    """Expect a KeyboardInterrupt, even in a background job, which a shell starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            yield
    finally:
        signal.signal(signal.SIGINT, before)
