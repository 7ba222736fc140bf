"""A row of pixels as a picture that a page can hold."""

import base64
import io

import numpy as np
from matplotlib.image import imsave

from riskbound.inputs import Array


def picture(values: Array, shape: tuple[int, ...], scale_by: Array | None = None) -> str:
    """In the range of `scale_by`; without it, a change, with white for none."""
    pixels, buffer = np.nan_to_num(values).reshape(shape), io.BytesIO()
    if scale_by is None:
        change = pixels.mean(axis=2) if pixels.ndim == 3 else pixels
        most = np.abs(change).max() or 1
        imsave(
            buffer,
            change,
            cmap="RdBu_r",
            vmin=-most,
            vmax=most,
            format="png",
            metadata={"Software": ""},
        )
    else:
        low, high = np.nanmin(scale_by), np.nanmax(scale_by)
        shades = np.clip((pixels - low) / (high - low or 1), 0, 1)
        imsave(buffer, shades, cmap="gray", vmin=0, vmax=1, format="png", metadata={"Software": ""})
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
