"""Passing metadata on to the members of a bagging ensemble, by scikit-learn's routing."""

from collections.abc import Mapping
from typing import Any

from sklearn import get_config
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, get_routing_for_object, process_routing

from hornbeam.estimators.base import Classifier


def router(owner: Any, template: Any) -> Any:
    """Return which of the members' methods each of the ensemble's calls."""
    has_shares = isinstance(owner, Classifier) and hasattr(template, "predict_proba")
    shares = "predict_proba" if has_shares else "predict"
    callees = {
        "fit": "fit",
        "decision_function": "decision_function",
        "predict": shares,
        "predict_proba": shares,
        "predict_log_proba": "predict_log_proba" if hasattr(template, "predict_log_proba") else shares,
    }
    mapping = MethodMapping()
    for caller, callee in callees.items():
        mapping.add(caller=caller, callee=callee)
    return MetadataRouter(owner=owner).add_self_request(owner).add(estimator=template, method_mapping=mapping)


def is_requested(template: Any, name: str) -> bool:
    """Return whether routing is on, and the members ask for this metadata in their fit."""
    return bool(
        get_config()["enable_metadata_routing"] and get_routing_for_object(template).consumes("fit", [name])
    )


def routed(owner: Any, method: str, params: dict[str, Any]) -> Mapping[str, Any]:
    """Return the metadata for each of the members' methods, given what the ensemble's `method` got."""
    if not params:
        return {}
    if not get_config()["enable_metadata_routing"]:
        raise ValueError(
            f"Passing extra keyword arguments to {type(owner).__name__}.{method} is only supported if "
            f"enable_metadata_routing=True, which sklearn.set_config sets. Got {sorted(params)}."
        )
    by_method: Mapping[str, Any] = process_routing(owner, method, **params).estimator
    return by_method
