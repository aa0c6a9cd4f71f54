"""Tiny packages, for a folder that stands for an index."""

import zipfile


def wheel(folder, name, version, source, *requires):
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info"
    about = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    with zipfile.ZipFile(folder / f"{name}-{version}-py3-none-any.whl", "w") as archive:
        archive.writestr(f"{name}/__init__.py", source)
        archive.writestr(f"{info}/METADATA", about + "".join(f"Requires-Dist: {each}\n" for each in requires))
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr(f"{info}/RECORD", "")


def stand_in_wheel(folder, program):
    """A wheel called kernelwatch. `program` defines the `main` that both of its commands call."""
    folder.mkdir()
    with zipfile.ZipFile(path := folder / "kernelwatch-1-py3-none-any.whl", "w") as archive:
        archive.writestr("stand_in.py", program)
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: kernelwatch\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\nkernelwatch = stand_in:main\nasv = stand_in:main\n",
            "RECORD": "",
        }.items():
            archive.writestr(f"kernelwatch-1.dist-info/{name}", text)
    return path
