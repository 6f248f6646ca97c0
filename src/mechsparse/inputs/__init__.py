"""From what users pass to what the model reads: checked, put in order and standardised."""

from mechsparse.inputs.checks import as_numbers, check_count
from mechsparse.inputs.frames import Frames
from mechsparse.inputs.layout import Layout
from mechsparse.inputs.names import as_latents
from mechsparse.inputs.runs import TransitionsWarning
from mechsparse.inputs.scaler import Scaler

__all__ = [
    "Frames",
    "Layout",
    "Scaler",
    "TransitionsWarning",
    "as_latents",
    "as_numbers",
    "check_count",
]
