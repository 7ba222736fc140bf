"""Where estimators that were pickled with the first release look for their parts."""

import sys
from types import SimpleNamespace
from typing import Any

from riskbound.preprocessing import affine, table_coder
from riskbound.verification import error
from riskbound.verification.families import votes
from riskbound.verification.families.kernel import kernels, support_model

_MOVED: dict[str, Any] = {
    "error": error,
    "kernels": kernels,
    "support_model": support_model,
    "table_coder": table_coder,
    "transparent": SimpleNamespace(FixedScaler=affine.FixedScaler, Constant=votes.Constant),
}
sys.modules.update({f"{__name__}.{name}": module for name, module in _MOVED.items()})
