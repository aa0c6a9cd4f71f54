"""Change impact: whether a case ran the same code on both sides. See docs/gate-method.md."""
