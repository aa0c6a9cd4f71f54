__kernel void saxpy(__global const float *x, __global float *y, float factor, int length) {
    const int i = get_global_id(0);
    if (i < length) y[i] += factor * x[i];
}

#ifndef PER_ITEM
#define PER_ITEM 1
#endif

// One sum for each row. A work group shares a row, and each work item adds PER_ITEM neighbours at a time.
__kernel void row_sums(__global const float *matrix, int columns, __local float *partial, __global float *sums) {
    const int item = get_local_id(0), items = get_local_size(0), row = get_global_id(1);
    float sum = 0;
    for (int start = item * PER_ITEM; start < columns; start += items * PER_ITEM)
        for (int column = start; column < min(start + PER_ITEM, columns); column++)
            sum += matrix[row * columns + column];
    partial[item] = sum;
    for (int half_width = items / 2; half_width > 0; half_width /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (item < half_width) partial[item] += partial[item + half_width];
    }
    if (item == 0) sums[row] = partial[0];
}

__kernel void transpose(__global const float *in, __global float *out, int side) {
    const int column = get_global_id(0), row = get_global_id(1);
    if (column < side && row < side) out[row * side + column] = in[column * side + row];
}
