"""What this suite tells kernelwatch, whose default suite it is by an entry point in pyproject.toml."""

from .sphere.torch_harmonics_names import shape_of

__all__ = ["measured_packages", "shape_of", "timeout"]

timeout = 180.0  # as in asv.conf.json
measured_packages = ("kernelzoo",)
