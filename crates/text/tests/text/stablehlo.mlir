module @jit_f attributes {mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<1x4x4x2xf32> {mhlo.layout_mode = "default"}, %arg1: tensor<3x3x2x2xf32>) -> (tensor<1xf32> {jax.result_info = ""}) {
    %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {stride = [2, 2], pad = [[0, 1], [0, 1]], reverse = [false, true]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x4x4x2xf32>, tensor<3x3x2x2xf32>) -> tensor<1x2x2x2xf32>
    %1 = stablehlo.reshape %0 : (tensor<1x2x2x2xf32>) -> tensor<1x8xf32>
    %2 = stablehlo.dot_general %1, %1, batching_dims = [0] x [0], contracting_dims = [1] x [1], precision = [DEFAULT, HIGHEST] : (tensor<1x8xf32>, tensor<1x8xf32>) -> tensor<1xf32>
    %3 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %4 = stablehlo.reduce(%1 init: %3) applies stablehlo.maximum across dimensions = [1] : (tensor<1x8xf32>, tensor<f32>) -> tensor<1xf32>
    %5 = stablehlo.compare LT, %2, %4, FLOAT : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xi1>
    %6 = stablehlo.select %5, %2, %4 : tensor<1xi1>, tensor<1xf32>
    %7 = call @movement(%1) : (tensor<1x8xf32>) -> tensor<1x2xf32>
    return %6 : tensor<1xf32>
  }
  func.func private @movement(%arg0: tensor<1x8xf32>) -> tensor<1x2xf32> {
    %0 = stablehlo.slice %arg0 [0:1, 1:5:2] : (tensor<1x8xf32>) -> tensor<1x2xf32>
    %1 = stablehlo.constant dense<[1.500000e+00, 0.123456789]> : tensor<2xf64>
    %2 = stablehlo.iota dim = 0 : tensor<2x1xi32>
    %3 = "stablehlo.gather"(%1, %2) <{dimension_numbers = #stablehlo.gather<collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1>}> : (tensor<2xf64>, tensor<2x1xi32>) -> tensor<2xf64>
    %4 = stablehlo.broadcast_in_dim %3, dims = [1] : (tensor<2xf64>) -> tensor<3x2xf64>
    %5 = stablehlo.reduce_precision %4, format = e5m10 : tensor<3x2xf64>
    %6 = stablehlo.complex %0, %0 : tensor<1x2xcomplex<f32>>
    %7 = stablehlo.fft %6, type = IFFT, length = [2] : (tensor<1x2xcomplex<f32>>) -> tensor<1x2xcomplex<f32>>
    %8 = stablehlo.real %7 : (tensor<1x2xcomplex<f32>>) -> tensor<1x2xf32>
    %9 = stablehlo.tuple %8, %2 : tuple<tensor<1x2xf32>, tensor<2x1xi32>>
    %10 = stablehlo.get_tuple_element %9[0] : (tuple<tensor<1x2xf32>, tensor<2x1xi32>>) -> tensor<1x2xf32>
    %11:2 = chlo.top_k(%10, k = 1) : tensor<1x2xf32> -> (tensor<1x1xf32>, tensor<1x1xi32>)
    %12 = chlo.erf %11#0 : tensor<1x1xf32> -> tensor<1x1xf32>
    %13 = stablehlo.custom_call @mhlo.tan(%10) {mhlo.version = 1 : i64} : (tensor<1x2xf32>) -> tensor<1x2xf32>
    %14 = stablehlo.optimization_barrier %13 : tensor<1x2xf32>
    return %14 : tensor<1x2xf32>
  }
  func.func private @regions(%arg0: tensor<?xi32, #stablehlo.bounds<4>>, %arg1: tensor<i32>) {
    %0 = stablehlo.reduce(%arg0 init: %arg1) across dimensions = [0] : (tensor<?xi32, #stablehlo.bounds<4>>, tensor<i32>) -> tensor<i32>
     reducer(%arg2: tensor<i32>, %arg3: tensor<i32>) {
      %2 = stablehlo.subtract %arg3, %arg2 : tensor<i32>
      stablehlo.return %2 : tensor<i32>
    }
    %1 = stablehlo.while(%arg2 = %0) : tensor<i32>
    cond {
      %2 = mhlo.compare GT, %arg2, %arg1 : (tensor<i32>, tensor<i32>) -> tensor<i1>
      stablehlo.return %2 : tensor<i1>
    } do {
      %2 = mhlo.negate %arg2 : tensor<i32>
      stablehlo.return %2 : tensor<i32>
    }
    return
  }
}
