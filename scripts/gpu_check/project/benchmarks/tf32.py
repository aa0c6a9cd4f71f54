"""A product with each library's TF32 on and off. The CPU has none, so there the factors are cut by hand."""

from typing import Any

from kernelwatch import Benchmark


class _Product(Benchmark):
    version, tolerance, shares_process = "1", 100, True

    def setup(self, device: str, dtype: str, size: str) -> None:
        super().setup(device, dtype, size)
        self.library, _, precision = self.variant.partition("-")
        self.uses_tf32 = precision == "tf32"
        self.a = self.input("a", lambda rng: rng.normal(size=self.shape))
        self.b = self.input("b", lambda rng: rng.normal(size=self.shape))

    def factors(self) -> list[Any]:
        if self.device.kind == "cuda" or not self.uses_tf32:
            return [self.a, self.b]
        xp = self.device.xp
        return [(each.view(xp.int32) & -(2**13)).view(xp.float32) for each in (self.a, self.b)]

    def reference(self, a: Any, b: Any) -> dict[str, Any]:
        return {"y": a @ b}


def _params(*libraries: str) -> tuple[list[str], ...]:
    variants = [f"{library}-{precision}" for library in libraries for precision in ("tf32", "ieee")]
    return [f"{kind}/{each}" for kind in ("cpu", "cuda") for each in variants], ["float32"], ["64x64"]


class Torch(_Product):
    params, arrays = _params("triton", "cublas", "cudnn"), "torch"

    def time_forward(self, *_: str) -> Any:
        torch, (a, b) = self.device.xp, self.factors()
        torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = self.uses_tf32
        if self.library == "triton":
            return self.require("planted.dot").product(a, b, None if self.uses_tf32 else "ieee")
        if self.library == "cudnn":
            return torch.nn.functional.conv2d(b.reshape(1, 64, 8, 8), a.reshape(64, 64, 1, 1)).reshape(64, 64)
        return a @ b


class Jax(_Product):
    params, arrays = _params("jax"), "jax"

    def time_forward(self, *_: str) -> Any:
        import jax

        with jax.default_matmul_precision(None if self.uses_tf32 else "highest"):
            return jax.numpy.matmul(*self.factors())
