"""Sharing the areas of a product among threads."""

from functools import cache
from typing import Any

import numpy as np
from numba import cfunc, from_dtype, types

from kernelzoo._callbacks import Frame, arguments_of, call
from kernelzoo._simd import address_of
from kernelzoo.linalg.gemm_ex._numba.layout import JOB, SUM_COLUMNS, SUM_ROWS, VIEW
from kernelzoo.linalg.gemm_ex._numba.streams import multiply_by_stream
from kernelzoo.linalg.gemm_ex._numba.tiles import multiply_by_tiles


@cache
def compiled(streams: bool, real: np.dtype[Any]) -> Any:
    pointers = (types.CPointer(from_dtype(dtype)) for dtype in (JOB, VIEW, real))
    compile_ = cfunc(types.void(*pointers, *[types.int64] * 5), cache=True, error_model="numpy")
    return compile_(multiply_by_stream if streams else multiply_by_tiles)


def work(thread: int, frame: Frame) -> None:
    """`jobs` holds one record, and `scratch` a row of bytes for each thread."""
    jobs, views, scratch = arguments_of(frame)
    memory = address_of(jobs, 0), address_of(views, 0), address_of(scratch, thread * scratch.shape[1])
    job = jobs[0]
    across = (job.n + job.share_columns - 1) // job.share_columns
    shares = (job.m + job.share_rows - 1) // job.share_rows * across
    for task in range(job.tasks * thread // len(scratch), job.tasks * (thread + 1) // len(scratch)):
        item, share = task // shares, task % shares
        top, left = share // across * job.share_rows, share % across * job.share_columns
        bottom, right = min(top + job.share_rows, job.m), min(left + job.share_columns, job.n)
        for row in range(top, bottom, SUM_ROWS):
            for column in range(left, right, SUM_COLUMNS):
                area = (item, row, column, min(SUM_ROWS, bottom - row), min(SUM_COLUMNS, right - column))
                call(job.function, memory + area)
