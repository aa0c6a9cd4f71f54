"""How often the gate is right, and how long it takes, beside stock `asv continuous` on the same commits."""
