"""Write a run's model as an ONNX file, with what was proven of it."""

import json
from pathlib import Path

from riskbound.certification.certificate import Certificate
from riskbound.export.agreement import Reference, require_agreement
from riskbound.export.graph import UnexportableError
from riskbound.export.model import Exportable
from riskbound.export.sets import with_plain_scores
from riskbound.options import option
from riskbound.runs.folder import new_file
from riskbound.runs.stored import StoredRun
from riskbound.stages import begin
from riskbound.verification.families.sets import Sets
from riskbound.verification.threshold_classifier import position_of


def require_room_for_export(target: Path, force: bool) -> None:
    """Refuse a name that does not end in .onnx, as no file of a run does, or that is taken."""
    if target.resolve().suffix.lower() != ".onnx":
        raise ValueError(f"The file's name must end in .onnx; got {target.resolve()}.")
    if target.exists() and not (force and target.is_file()):
        raise ValueError(
            f"{target} exists. Choose another name, or add {option('force', True)} for a file."
        )


def export_run(stored: StoredRun, run: Reference, target: Path, force: bool) -> int:
    """Write the stored model if onnxruntime answers as the `run` does, and count the rows tried."""
    model = stored.required_model()
    certificate = stored.certificate
    if certificate.violations:
        raise UnexportableError(certificate.statement)
    if certificate.sets is not None and not isinstance(model.core, Sets):
        raise UnexportableError("The certificate is about sets, which the run's model lacks.")
    begin("Exporting the model")
    model = with_plain_scores(model, stored.schema, stored.profile)
    exported = Exportable(model, stored.schema, position_of(certificate.positive, model))
    metadata = {
        "statement": stored.written["statement"],
        "assumptions": json.dumps(list(certificate.assumptions), ensure_ascii=False),
        "passed": json.dumps(stored.record.passed),
        "seal": stored.written["seal"],
        **_coverage_facts(certificate),
    }
    content = exported.to_bytes(metadata["statement"], metadata)
    begin("Comparing onnxruntime's answers with the run's")
    n_rows = require_agreement(content, exported, run, stored.profile)
    with new_file(target) as new:
        new.write_bytes(content)
        require_room_for_export(target, force)
    return n_rows


def _coverage_facts(certificate: Certificate) -> dict[str, str]:
    """Give the level that any intervals or sets were made for, and any one half-width."""
    facts = {
        "interval": certificate.interval,
        "half_width": certificate.half_width,
        "sets": certificate.sets,
        "each_class": None if certificate.sets is None else certificate.each_class,
    }
    return {name: json.dumps(value) for name, value in facts.items() if value is not None}
