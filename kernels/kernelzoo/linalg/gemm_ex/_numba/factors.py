"""How compiled code sees a factor: where it lies, or in a copy that `reorder` has laid out."""

from functools import partial
from typing import Any

import numpy as np

from kernelzoo._geometry import ceil_div, round_up
from kernelzoo._tile import ROW_BYTES, Kind
from kernelzoo.device import Array, Device, Launch
from kernelzoo.linalg.gemm_ex import _array
from kernelzoo.linalg.gemm_ex._formats import Format
from kernelzoo.linalg.gemm_ex._numba import layout, tables, words
from kernelzoo.linalg.gemm_ex._plan import Matrix, Plan

Fields = dict[str, Any]


def stored(matrix: Matrix, width: int) -> Fields:
    strides = {"item_stride": matrix.size, "row_stride": matrix.stride, "panel_stride": width}
    return {"array": matrix.array, "format": matrix.format, "by_columns": matrix.by_columns, **strides}


class Factors:
    def __init__(self, device: Device, plan: Plan, kind: Kind) -> None:
        self._device, self._plan, self.width = device, plan, ROW_BYTES // plan.real.itemsize
        self.in_a_lane = 32 // plan.left.format.bits if kind != Kind.reals else 1
        flips_signs = kind == Kind.unsigned_by_signed and plan.left.format == Format.int8
        self.flipped = words.SIGN_BITS if flips_signs else 0
        self.beforehand: list[Launch] = []

    def left(self, streams: bool) -> Fields:
        left, each = self._plan.left, self.in_a_lane
        if left.tag == "reorder":
            return self._reordered_left() | {"flipped": self.flipped}
        view = stored(left, self.width) | self._in_words(left) | {"flipped": self.flipped}
        has_lanes = each > 1 or left.format.name == self._plan.real.name
        is_plain = left.tag == "none" and not (streams or left.by_columns or left.step.action or self.flipped)
        if has_lanes and is_plain and left.stride % each == left.columns % each == 0:
            view |= {"is_packed": True, "item_stride": left.size // each, "row_stride": left.stride // each}
        return view

    def right(self, looks_up: bool) -> Fields:
        right = self._plan.right
        if looks_up:
            return self._reordered_for_tables()
        if right.tag == "reorder":
            return self._reordered_right() if self.in_a_lane == 1 else self._reordered_words()
        return stored(right, self.width) | self._in_words(right.transposed())

    def _in_words(self, matrix: Matrix) -> Fields:
        """The matrix's columns run along k."""
        fields = {"in_a_word": self.in_a_lane, "depth": matrix.columns, "is_along_k": not matrix.by_columns}
        return fields if self.in_a_lane > 1 else {}

    def _reordered_left(self) -> Fields:
        """Just what a call would pack."""
        plan, (m, _, k) = self._plan, self._plan.shape
        packed = self._device.empty(
            (plan.batch, m, round_up(ceil_div(k, self.in_a_lane), layout.WIDEST)), plan.real
        )

        def reorder() -> None:
            if self.in_a_lane > 1:
                packed.view(np.uint32)[...] = (
                    words.words_of(plan.left, plan.batch, layout.WIDEST) ^ self.flipped
                )
            else:
                packed[..., k:] = 0
                _array.widen(np, plan.left, packed[..., :k])

        self.beforehand.append(reorder)
        return {
            "array": packed,
            "format": plan.left.format,
            "is_packed": True,
            "item_stride": packed[0].size,
            "row_stride": packed.shape[2],
        }

    def _reordered_right(self) -> Fields:
        """In panels as wide as a tile, and still in its own format: weights are bound by their bytes."""
        plan, right, width = self._plan, self._plan.right, self.width
        panels, in_a_byte = ceil_div(right.columns, width), 2 if right.format.bits == 4 else 1
        packed = self._device.empty((plan.batch, panels, right.rows, width // in_a_byte), right.array.dtype)
        self.beforehand.append(partial(_lay_out_panels, right, packed, width))
        is_packed = right.format.name == plan.real.name and not right.step.action
        return self._in_panels(packed, right.rows) | {"is_packed": is_packed}

    def _reordered_words(self) -> Fields:
        plan, right, width = self._plan, self._plan.right, self.width
        in_a_word = 32 // right.format.bits
        panels, depth = ceil_div(right.columns, width), ceil_div(right.rows, in_a_word)
        packed = self._device.empty((plan.batch, panels, depth, width), np.uint32)

        def reorder() -> None:
            columns = np.pad(
                words.words_of(right.transposed(), plan.batch), ((0, 0), (0, -right.columns % width), (0, 0))
            )
            packed[...] = columns.reshape(plan.batch, panels, width, depth).swapaxes(2, 3)

        self.beforehand.append(reorder)
        return self._in_panels(packed, depth) | {
            "is_packed": in_a_word == self.in_a_lane,
            "in_a_word": in_a_word,
        }

    def _in_panels(self, packed: Array, depth: int) -> Fields:
        strides = {"item_stride": packed.shape[1] * depth, "panel_stride": depth, "row_stride": 1}
        fields = {"array": packed, "format": self._plan.right.format, "is_in_panels": True}
        return fields | {name: self.width * stride for name, stride in strides.items()}

    def _reordered_for_tables(self) -> Fields:
        plan, (_, n, k) = self._plan, self._plan.shape
        depth = round_up(k, tables.BLOCK)
        packed = self._device.empty((plan.batch, n, depth // 2), plan.right.array.dtype)
        self.beforehand.append(partial(tables.lay_out_columns, plan.right, packed))
        return {"array": packed, "format": plan.right.format, "item_stride": n * depth, "row_stride": depth}


def _lay_out_panels(matrix: Matrix, packed: Array, width: int) -> None:
    values = _array.elements(np, matrix, len(packed))
    for index, left in enumerate(range(0, matrix.columns, width)):
        panel = values[:, :, left : left + width]
        if panel.shape[2] < width:
            panel = np.pad(panel, ((0, 0), (0, 0), (0, width - panel.shape[2])))
        packed[:, index] = panel[..., ::2] & 15 | panel[..., 1::2] << 4 if matrix.format.bits == 4 else panel
