"""Starting ranks with MPICH or Open MPI."""

import pytest

from benchmarks.weather.studies.distributed import find_mpiexec
from kernelwatch.model.errors import Skip

MPI_VARIABLES = {
    # Tests in a container run as root, which Open MPI wants confirmed.
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # With more ranks than free cores, MPICH's waiting ranks would spin through their time slices.
    "MPIR_CVAR_ENABLE_HEAVY_YIELD": "1",
}


def mpiexec_or_skip():
    try:
        return find_mpiexec()
    except Skip as reason:
        pytest.skip(str(reason))
