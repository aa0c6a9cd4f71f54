"""The command for GTBench's studies.

asv imports every module of a suite, in environments that lack what the studies need. So `studies` has no
`__init__.py`, which hides it from asv, and is imported only here.
"""

if __name__ == "__main__":
    from .studies.cli import main

    raise SystemExit(main())
