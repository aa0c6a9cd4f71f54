"""How closely the engine reads kernels of known length, on each device that is present."""

from scripts.common import ROOT, open_engine, seconds


def main() -> None:
    with open_engine(ROOT / "scripts/known_length") as engine:
        for case in engine.discover():
            if read := seconds(engine, case):
                error = read * 1e6 / int(case.size) - 1
                print(f"{case.kind:7} {case.size:>7} us read as {read * 1e6:10.2f} us  {error:+.2%}")


if __name__ == "__main__":
    main()
