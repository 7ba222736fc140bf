"""Classifiers that resist bounded input perturbations, with proven bounds on their error."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from riskbound.boosting.classifier import RobustBoostingClassifier as RobustBoostingClassifier
    from riskbound.certification.certificate import Certificate as Certificate
    from riskbound.certification.classifier import CertifiedClassifier as CertifiedClassifier
    from riskbound.certification.comparison import compare as compare
    from riskbound.certification.curve import CertifiedCurve as CertifiedCurve
    from riskbound.certification.curve import certify_curve as certify_curve
    from riskbound.certification.decisions.fitted import CertifiedThreshold as CertifiedThreshold
    from riskbound.certification.decisions.fitted import certify_metrics as certify_metrics
    from riskbound.certification.decisions.fitted import certify_threshold as certify_threshold
    from riskbound.certification.decisions.scorecard import Scorecard as Scorecard
    from riskbound.certification.fitted import certify as certify
    from riskbound.certification.fitted import certify_predictions as certify_predictions
    from riskbound.complexity.patterns import ErrorPatterns as ErrorPatterns
    from riskbound.complexity.patterns import error_patterns as error_patterns
    from riskbound.complexity.rademacher import RademacherComplexity as RademacherComplexity
    from riskbound.complexity.rademacher import rademacher_complexity as rademacher_complexity
    from riskbound.models.norm_ball import RobustLinearClassifier as RobustLinearClassifier
    from riskbound.models.svc import RobustLinearSVC as RobustLinearSVC
    from riskbound.monitoring.monitor import Monitor as Monitor
    from riskbound.monitoring.monitor import MonitorStatus as MonitorStatus
    from riskbound.report.plots import BiasVarianceDisplay as BiasVarianceDisplay
    from riskbound.report.plots import ComplexityDisplay as ComplexityDisplay
    from riskbound.report.plots import CurveDisplay as CurveDisplay
    from riskbound.report.plots import DefenceDisplay as DefenceDisplay
    from riskbound.report.plots import DiagnosisDisplay as DiagnosisDisplay
    from riskbound.report.plots import SweepDisplay as SweepDisplay
    from riskbound.resampling.bias_variance import bias_variance as bias_variance
    from riskbound.resampling.bias_variance import bias_variance_decomp as bias_variance_decomp
    from riskbound.resampling.decomposition import BiasVariance as BiasVariance
    from riskbound.resampling.lobag import LobagClassifier as LobagClassifier
    from riskbound.runs.run import Run as Run
    from riskbound.runs.run import load_run as load_run
    from riskbound.studies.defence import DefenceSweep as DefenceSweep
    from riskbound.studies.defence import sweep_defence as sweep_defence
    from riskbound.studies.diagnose import Diagnosis as Diagnosis
    from riskbound.studies.diagnose import diagnose as diagnose
    from riskbound.studies.sweep import Sweep as Sweep
    from riskbound.studies.sweep import sweep as sweep
    from riskbound.threat.attack import Attack as Attack
    from riskbound.verification.error import RobustError as RobustError
    from riskbound.verification.error import robust_error as robust_error
    from riskbound.verification.files.load_model import load_model as load_model
    from riskbound.verification.files.loading import LoadedModel as LoadedModel
    from riskbound.verification.queries import FoundAttacks as FoundAttacks
    from riskbound.verification.queries import find_attacks as find_attacks

__version__ = "0.1.0"

# Loaded on first use, so that the command line's help need not wait for scikit-learn.
_HOMES = {
    "Attack": "threat.attack",
    "BiasVariance": "resampling.decomposition",
    "BiasVarianceDisplay": "report.plots",
    "Certificate": "certification.certificate",
    "CertifiedClassifier": "certification.classifier",
    "CertifiedCurve": "certification.curve",
    "CertifiedThreshold": "certification.decisions.fitted",
    "ComplexityDisplay": "report.plots",
    "CurveDisplay": "report.plots",
    "DefenceDisplay": "report.plots",
    "DefenceSweep": "studies.defence",
    "Diagnosis": "studies.diagnose",
    "DiagnosisDisplay": "report.plots",
    "ErrorPatterns": "complexity.patterns",
    "FoundAttacks": "verification.queries",
    "LoadedModel": "verification.files.loading",
    "LobagClassifier": "resampling.lobag",
    "Monitor": "monitoring.monitor",
    "MonitorStatus": "monitoring.monitor",
    "RademacherComplexity": "complexity.rademacher",
    "RobustBoostingClassifier": "boosting.classifier",
    "RobustError": "verification.error",
    "RobustLinearClassifier": "models.norm_ball",
    "RobustLinearSVC": "models.svc",
    "Run": "runs.run",
    "Scorecard": "certification.decisions.scorecard",
    "Sweep": "studies.sweep",
    "SweepDisplay": "report.plots",
    "bias_variance": "resampling.bias_variance",
    "bias_variance_decomp": "resampling.bias_variance",
    "certify": "certification.fitted",
    "certify_curve": "certification.curve",
    "certify_metrics": "certification.decisions.fitted",
    "certify_predictions": "certification.fitted",
    "certify_threshold": "certification.decisions.fitted",
    "compare": "certification.comparison",
    "diagnose": "studies.diagnose",
    "error_patterns": "complexity.patterns",
    "find_attacks": "verification.queries",
    "load_model": "verification.files.load_model",
    "load_run": "runs.run",
    "rademacher_complexity": "complexity.rademacher",
    "robust_error": "verification.error",
    "sweep": "studies.sweep",
    "sweep_defence": "studies.defence",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("bounds", "generators"):
        return import_module(f"riskbound.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'riskbound' has no attribute {name!r}")
    return getattr(import_module(f"riskbound.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
