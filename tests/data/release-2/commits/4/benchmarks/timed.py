from kernelwatch import Benchmark


class _Double(Benchmark):
    params = (["cpu/numpy"], ["float64"], ["64"])
    version = "1"
    tolerance = 1

    def setup(self, *params):
        super().setup(*params)
        self.kernel = self.require(f"toy.{type(self).__name__.lower()}").double
        self.x = self.input("x", lambda rng: rng.random(self.shape))
        self.y = self.output("y", self.shape)

    def time_double(self, *params):
        self.kernel(self.x, self.y)

    def reference(self, x):
        return {"y": 2 * x}


class Steady(_Double):
    params = (["cpu/numpy"], ["float32", "float64"], ["64"])


class Slowed(_Double):
    pass


class Accepted(_Double):
    pass


class Moved(_Double):
    def setup(self, *params):
        super().setup(*params)
        self.require("toy.newer")
