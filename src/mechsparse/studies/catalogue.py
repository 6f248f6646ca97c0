"""The recorded studies. This module loads no torch."""

from mechsparse.studies import auto, baselines, field, light_tunnel, papalexi, pixels, trial
from mechsparse.studies.study import Study

MODULES = (trial, auto, field, baselines, pixels, light_tunnel, papalexi)

STUDIES: dict[str, Study] = {
    name: study for module in MODULES for name, study in module.STUDIES.items()
}
