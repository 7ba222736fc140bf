"""A row of pixels as a picture that a page can hold."""

import base64
import io

import numpy as np

from riskbound.inputs import Array


def picture(values: Array, shape: tuple[int, ...], scale_by: Array | None = None) -> str:
    """Encode a row of pixels as a PNG in a data URL.

    The shades span the range of `scale_by`. Without it the values are a change, with white for
    none.
    """
    # It is slow to import, and few reports have pictures.
    from matplotlib.image import imsave

    pixels = np.nan_to_num(values).reshape(shape)
    buffer = io.BytesIO()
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
        low = np.nanmin(scale_by)
        high = np.nanmax(scale_by)
        shades = np.clip((pixels - low) / (high - low or 1), 0, 1)
        imsave(buffer, shades, cmap="gray", vmin=0, vmax=1, format="png", metadata={"Software": ""})
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
