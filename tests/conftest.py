import os

import pytest

pytest.register_assert_rewrite("reference")
os.environ["MPLBACKEND"] = "Agg"
