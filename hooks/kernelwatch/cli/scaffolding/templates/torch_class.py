"""An example timing class for a PyTorch operator. `kernelwatch run` times and checks both of its passes."""

from typing import Any

from kernelwatch import Benchmark


class Example(Benchmark):
    params = (["cpu/torch", "cuda/torch"], ["float32", "bfloat16"], ["1024x1024"])  # devices, dtypes, sizes
    arrays = "torch"
    gradients = ["x"]  # the inputs that the backward pass differentiates by; leave it out if there is none
    version = "1"  # raise it when the inputs or the timed work change
    tolerance = 4  # in epsilons of the dtype

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        # Put yours here: self.require("your_package.module").your_operator
        self.operator = self.require("torch.nn.functional").silu
        self.x = self.input("x", lambda rng: rng.normal(size=self.shape))

    def time_forward(self, device: str, dtype: str, size: str) -> Any:
        return self.operator(self.x)

    def reference(self, x: Any) -> dict[str, Any]:
        """The right answer, from the same inputs in float64. Its gradients are the right gradients."""
        return {"y": x / (1 + (-x).exp())}
