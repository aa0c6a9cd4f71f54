"""How closely the harness reads kernels of known length, on each device that is present."""

from kernelwatch.measuring.selection import Selection
from kernelwatch.model.plan import Plan
from scripts.common import side_on, timings

PLAN, CASES = Plan(), Selection()


def main() -> None:
    with side_on("scripts/known_length") as side:
        for case in CASES.apply(side.discover()):
            if timing := timings([side], case, PLAN)[0]:
                read = 1e6 * timing.median
                error = read / int(case.size) - 1
                print(f"{case.kind:7} {case.size:>7} us read as {read:10.2f} us  {error:+.2%}")


if __name__ == "__main__":
    main()
