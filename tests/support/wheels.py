"""A wheel called kernelwatch that installs in a moment, and without a network."""

import zipfile


def stand_in_wheel(folder, program):
    """Its version is always the same. `program` defines the `main` that both of its commands call."""
    folder.mkdir()
    with zipfile.ZipFile(path := folder / "kernelwatch-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("stand_in.py", program)
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\nName: kernelwatch\nVersion: 1\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\nkernelwatch = stand_in:main\nasv = stand_in:main\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"kernelwatch-1.dist-info/{name}", text)
    return path
