# Single-precision products: a small, a middling and a large square, and the layouts that cost extra.
# docs/suites.md describes the keys.
gemm_tests:
  - &f32
    name: squares
    a_type: f32
    b_type: f32
    c_type: f32
    acc_type: f32
    storage_format: row-major
    product_type: simple # case i takes item i of each list
    m: [64, 256, 1024]
    n: [64, 256, 1024]
    k: [64, 256, 1024]
    alpha: 1
    beta: 0
    mtagA: [none, none, pack]
    mtagB: [none, none, pack]

  - <<: *f32
    name: layouts
    storage_format: [row-major, column-major]
    m: 500
    n: 300
    k: 400
    transA: [false, true]
    transB: [true, false]
    lda: [-1, 512]
    ldb: [-1, 512]
    ldc: [-1, 512]
    alpha: [1, -2.5]
    beta: [0, 0.5]
    mtagA: none
    mtagB: none

  - <<: *f32
    name: constant weights
    m: [1, 32]
    n: 2048
    k: 1024
    mtagA: none
    mtagB: reorder

batch_gemm_tests:
  - <<: *f32
    name: attention heads
    group_size: 16
    m: 128
    n: 128
    k: 64
    transB: true
    mtagA: none
    mtagB: none
