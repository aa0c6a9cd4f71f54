"""The classes in the guide's recipes run as they are printed."""

import re
from pathlib import Path

import pytest

from libraries.running import BRIEF, measured

GUIDE = (Path(__file__).parents[2] / "docs/pytorch-and-jax.md").read_text()
RECIPES = re.findall(r"```python\n(.*?class (\w+).*?)```", GUIDE.split("\n## Recipes")[1], re.DOTALL)
OUTPUTS = {
    ("Block", "time_forward"): ["y", "net.1.running_mean", "net.1.running_var", "net.1.num_batches_tracked"],
    ("Block", "time_backward"): [
        "grad_x",
        *(f"grad_net.{at}.{key}" for at in "01" for key in ("bias", "weight")),
    ],
    ("Step", "time_step"): [
        f"{start}net.{key}{end}"
        for key in ("weight", "bias")
        for start, end in [
            ("", ""),
            *(("optimiser.", f".{each}") for each in ("step", "exp_avg", "exp_avg_sq")),
        ]
    ],
    ("JaxStep", "time_step"): ["y0.bias", "y0.kernel", "y1.count", "y1.trace.bias", "y1.trace.kernel"],
    ("Dropout", "time_forward"): ["y"],
    ("Dropout", "time_backward"): ["grad_x"],
    ("Compiled", "time_forward"): ["y"],
    ("Compiled", "time_backward"): ["grad_x", "grad_net.weight"],
}


def test_every_recipe_is_run():
    assert {name for _, name in RECIPES} == {name for name, _ in OUTPUTS}


@pytest.mark.parametrize(("name", "method"), OUTPUTS)
def test_a_recipe_is_timed_and_gives_its_outputs(name, method):
    defined = {"__name__": "recipe"}
    exec(next(code for code, each in RECIPES if each == name), defined)
    owner = defined[name]
    # This back end traces as Inductor does, and spares the C++ compiler's half a minute.
    device = "cpu/aot_eager" if name == "Compiled" else owner.params[0][0]
    outcome = measured(owner, method, BRIEF, device, size=owner.params[2][0])
    assert (outcome.status, sorted(outcome.check.outputs)) == ("ok", sorted(OUTPUTS[name, method]))
    assert bool(outcome.check.variation) == ((name, method) == ("Dropout", "time_forward"))
