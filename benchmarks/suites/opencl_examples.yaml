# yaml-language-server: $schema=../../docs/schemas/opencl.json
- suite_name: examples
  kernel_file: opencl_examples.cl
  timer: {repeat: 5, warmup: 5}
  kernels:
    - name: saxpy
      global_work_size: [1048576]
      local_work_size: [-1] # the driver chooses
      args:
        - {name: x, type: array, shape: [1048576], value: &noise {method: random, value: [-1, 1]}}
        - {name: y, type: array, shape: [1048576], value: *noise}
        - {name: factor, type: float, value: {value: 0.25}}
        - {name: length, type: int, value: {value: 1048576}}
      reference: references:saxpy
      tolerance: 2
      flops: 2097152
      bytes: 12582912

    - name: row_sums
      definition: [-DPER_ITEM=1, -DPER_ITEM=16] # a sweep
      global_work_size: [64, 512]
      local_work_size: [64, 1]
      args:
        - {name: matrix, type: array, shape: [512, 2048], value: {method: random}}
        - {name: columns, type: int, value: {value: 2048}}
        - {name: partial, type: local} # one float for each work item
        - {name: sums, type: array, shape: [512]}
      reference: references:row_sums
      tolerance: 16

    # With no reference it is unchecked: the gate holds its output against the base commit's.
    - name: transpose
      global_work_size: [1024, 1024]
      local_work_size: [[16, 16], [64, 1]] # a sweep
      args:
        - {name: in, type: array, shape: [1024, 1024], value: *noise}
        - {name: out, type: array, shape: [1024, 1024]}
        - {name: side, type: int, value: {value: 1024}}
