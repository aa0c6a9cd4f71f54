# Every layout and tag, at sizes below, across and well above a tile: 1,296 cases.
# Its name keeps it out of the default preset. Run it with `kernelwatch suite` or `--preset exhaustive`.
gemm_tests:
  - name: every combination
    a_type: f32
    b_type: f32
    c_type: f32
    acc_type: f32
    product_type: cartesian
    storage_format: [row-major, column-major]
    transA: [false, true]
    transB: [false, true]
    m: [1, 50, 384]
    n: [1, 50, 384]
    k: {lb: 8, ub: 520, step: 256}
    alpha: 1.5
    beta: [0, -1]
    mtagB: [none, pack, reorder]
