"""Compiling everything takes minutes, so the steps run here with the JIT off, and the kernels' types are noted.

A release wheel carries what the warm-up reaches. So a model or a kernel that these tests miss would compile there.
"""

from functools import partial
from pathlib import Path

import kernel_variants
import pytest
import uses

from hornbeam.cli.commands import warmup as warming


@pytest.fixture(scope="module")
def warmed():
    return kernel_variants.reached_by(warming.steps(quick=False))


def test_every_kernel_is_called(warmed):
    never_called = kernel_variants.every_kernel() ^ {variant[:2] for variant in warmed}
    assert sorted(never_called) == []


def test_prediction_meets_every_walk_with_every_sink_in_both_precisions(warmed):
    calls = [variant.kinds for variant in warmed if variant[:2] == ("hornbeam.model.predictor", "_predict")]
    dense = {(walk, rows, sink) for walk, _, rows, _, _, _, sink, *_ in calls if "Dense" in str(rows)}
    walks, sinks = ({call[place].instance_class for call in dense} for place in (0, 2))
    assert len(dense) == len(walks) * 2 * len(sinks)


def test_no_public_model_brings_other_types(warmed):
    used = kernel_variants.reached_by([partial(uses.use_in_every_way, name) for name in uses.model_names()])
    assert {"grow", "_add_contributions", "_add_rises"} < {variant.name for variant in used}  # not all was refused
    assert sorted(kernel_variants.describe(variant, warmed) for variant in used - warmed) == []


def test_steps_run_on_other_processes(hornbeam, monkeypatch):
    marks = [Path(name).resolve() for name in "abc"]
    monkeypatch.setenv("NUMBA_CACHE_DIR", "cache")
    monkeypatch.setattr(warming, "steps", lambda quick: [mark.touch for mark in marks if quick])
    assert hornbeam("warmup --quick --jobs 2").status == 0
    assert all(mark.exists() for mark in marks)


def test_a_cache_that_cannot_be_written_is_an_error(hornbeam, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", "file")
    assert "Set NUMBA_CACHE_DIR" in hornbeam("warmup").error()
