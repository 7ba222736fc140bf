"""Classifiers that resist bounded input perturbations, with proven bounds on their error."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riskbound.certification.certificate import Certificate as Certificate
    from riskbound.certification.classifier import CertifiedClassifier as CertifiedClassifier
    from riskbound.certification.fitted import certify as certify
    from riskbound.models.norm_ball import RobustLinearClassifier as RobustLinearClassifier
    from riskbound.models.svc import RobustLinearSVC as RobustLinearSVC
    from riskbound.robustness.error import RobustError as RobustError
    from riskbound.robustness.error import robust_error as robust_error

__version__ = "0.1.0"

# Loaded on first use, so that the command line's help need not wait for scikit-learn.
_HOMES = {
    "Certificate": "certification.certificate",
    "CertifiedClassifier": "certification.classifier",
    "RobustError": "robustness.error",
    "RobustLinearClassifier": "models.norm_ball",
    "RobustLinearSVC": "models.svc",
    "certify": "certification.fitted",
    "robust_error": "robustness.error",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'riskbound' has no attribute {name!r}")
    return getattr(import_module(f"riskbound.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
