"""The measurements behind docs/figures.md. Run each from the root: `python -m scripts.NAME`."""
