"""Where PyTorch runs. It is imported only when a device is asked for."""

import logging
from typing import Any

from cclm.errors import Error


def usable(name: str | None, training: bool) -> Any:
    """The named device, or None for the supplier's default. A trained model also runs where it is missing."""
    import torch

    if name is None:
        return None
    try:
        torch.zeros(1, device=name).cpu()
    except Exception as error:  # each backend has a kind of its own
        message = f"the device {name!r} cannot be used here"
        if training:
            raise Error(f"{message}: {str(error).splitlines()[0]:.200}") from None
        logging.getLogger("cclm").warning(f"{message}, so the model runs on the default one")
        return None
    return torch.device(name)
