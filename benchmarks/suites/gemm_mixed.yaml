# Narrow types as inference uses them: constant weights, with the next layer's operations fused in.
gemm_tests:
  - &layer
    name: half precision
    a_type: [fp16, bf16]
    b_type: [fp16, bf16]
    c_type: [fp16, f32]
    acc_type: [fp16, f32]
    storage_format: row-major
    product_type: simple
    m: [256, 1]
    n: [512, 2048]
    k: [512, 2048]
    alpha: 1
    beta: 0
    mtagB: reorder

  - &bytes
    <<: *layer
    name: bytes
    a_type: s8
    b_type: s8
    c_type: s32
    acc_type: s32
    m: 512
    n: 512
    k: 512

  - <<: *bytes
    name: bytes with bias and GELU
    a_type: u8
    c_type: f32
    post_operations:
      operations:
        - type: Bias
          params: {bias_dim: n}
        - type: Elementwise-GELU-TANH

  - <<: *bytes
    name: activations quantised on the way in
    a_type: bf16
    c_type: bf16
    m: 64
    pre_operations:
      operations:
        - type: A_Quant
          params: {a_quant_sf_len: m, a_quant_zp_len: m}

  - <<: *bytes
    name: a scale for every 64 products
    c_type: f32
    m: 64
    pre_operations:
      operations:
        - type: GroupScale
          params: {group_size: 64, a_scale_len: m, b_scale_len: n}

  - <<: *layer
    name: four-bit weights
    a_type: bf16
    b_type: s4
    c_type: f32
    acc_type: f32
    m: 1
    n: 2048
    k: 2048
    pre_operations:
      operations:
        - type: WOQ
          params: {scale_factor_len: n}
