// Forms of an op that its kernel does not take, and ops that have no kernel.
// RUN: opt --pass legalize

// CHECK-LABEL: @atan2_broadcasts_beforehand(
// CHECK: core.broadcast_to %
// CHECK: core.atan2 %
func.func @atan2_broadcasts_beforehand(%x: tensor<2x3xf32>, %y: tensor<3xf32>) -> tensor<2x3xf32> {
  %z = core.atan2 %x, %y : tensor<2x3xf32>
  return %z : tensor<2x3xf32>
}

// CHECK-LABEL: @prelu_that_grows(
// CHECK-NOT: core.prelu %
// CHECK: core.mul %
func.func @prelu_that_grows(%x: tensor<3xf32>, %alpha: tensor<2x1xf32>) -> tensor<2x3xf32> {
  %z = core.prelu %x, %alpha : tensor<2x3xf32>
  return %z : tensor<2x3xf32>
}

// CHECK-LABEL: @prelu_that_does_not(
// CHECK: core.prelu %
func.func @prelu_that_does_not(%x: tensor<2x3xf32>, %alpha: tensor<3xf32>) -> tensor<2x3xf32> {
  %z = core.prelu %x, %alpha : tensor<2x3xf32>
  return %z : tensor<2x3xf32>
}

// CHECK-LABEL: @distant_axes_are_reversed_one_by_one(
// CHECK-COUNT-2: core.reverse %
func.func @distant_axes_are_reversed_one_by_one(%x: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %axes = core.const dense<[0, 2]> : tensor<2xi32>
  %z = core.reverse %x, %axes : tensor<2x3x4xf32>
  return %z : tensor<2x3x4xf32>
}

// CHECK-LABEL: @adjacent_axes_are_reversed_at_once(
// CHECK: core.reverse %
// CHECK-NOT: core.reverse %
func.func @adjacent_axes_are_reversed_at_once(%x: tensor<2x3x4xf32>) -> tensor<2x3x4xf32> {
  %axes = core.const dense<[-1, 1]> : tensor<2xi32>
  %z = core.reverse %x, %axes : tensor<2x3x4xf32>
  return %z : tensor<2x3x4xf32>
}

// CHECK-LABEL: @one_update_is_a_list(
// CHECK: core.expand_dims %
// CHECK: core.scatter_nd %
func.func @one_update_is_a_list(%x: tensor<f32>) -> tensor<3xf32> {
  %index = core.const dense<[1]> : tensor<1xi32>
  %shape = core.const dense<[3]> : tensor<1xi32>
  %z = core.scatter_nd %index, %x, %shape : tensor<3xf32>
  return %z : tensor<3xf32>
}

// CHECK-LABEL: @an_empty_index_picks_all(
// CHECK: core.broadcast_to %
func.func @an_empty_index_picks_all(%x: tensor<3xf32>, %none: tensor<2x0xi32>) -> tensor<2x3xf32> {
  %z = core.gather_nd %x, %none : tensor<2x3xf32>
  return %z : tensor<2x3xf32>
}

// CHECK-LABEL: @where_compares_what_it_cannot_read(
// CHECK: core.cast {{.*}}to = f32
// CHECK: core.where %
func.func @where_compares_what_it_cannot_read(%x: tensor<3xf16>) -> tensor<?x1xi64> {
  %z = core.where %x : tensor<?x1xi64>
  return %z : tensor<?x1xi64>
}

// CHECK-LABEL: @groups_in_three_axes_are_split(
// CHECK: core.split %
// CHECK-COUNT-2: core.conv %
// CHECK: core.concat %
func.func @groups_in_three_axes_are_split(%x: tensor<1x3x3x3x4xf32>, %w: tensor<2x2x2x2x2xf32>, %bias: tensor<2xf32>) -> tensor<1x2x3x3x2xf32> {
  %z = core.conv %x, %w, %bias {strides = [2, 1, 1], dilations = [1, 1, 1], padding = same, activation = relu} : tensor<1x2x3x3x2xf32>
  return %z : tensor<1x2x3x3x2xf32>
}

// CHECK-LABEL: @a_transposed_convolution_in_three_axes_is_not_fused(
// CHECK: core.transpose_conv %
// CHECK: core.relu %
func.func @a_transposed_convolution_in_three_axes_is_not_fused(%x: tensor<1x1x1x1x1xf32>, %w: tensor<1x2x2x2x1xf32>) -> tensor<1x2x2x2x1xf32> {
  %shape = core.const dense<[1, 2, 2, 2, 1]> : tensor<5xi32>
  %z = core.transpose_conv %x, %w, %shape {strides = [1, 1, 1], padding = valid, activation = relu} : tensor<1x2x2x2x1xf32>
  return %z : tensor<1x2x2x2x1xf32>
}

// CHECK-LABEL: @an_open_filter_gets_its_bias_at_run_time(
// CHECK: core.broadcast_to %
// CHECK: core.conv %
func.func @an_open_filter_gets_its_bias_at_run_time(%x: tensor<1x2x2x1xf32>, %w: tensor<?x1x1x1xf32>) -> tensor<1x2x2x?xf32> {
  %z = core.conv %x, %w {strides = [1, 1], dilations = [1, 1], padding = same} : tensor<1x2x2x?xf32>
  return %z : tensor<1x2x2x?xf32>
}

// CHECK-LABEL: @erf_is_a_formula(
// CHECK-NOT: core.erf %
// CHECK: core.tanh %
func.func @erf_is_a_formula(%x: tensor<4xf32>) -> tensor<4xf32> {
  %z = core.erf %x : tensor<4xf32>
  return %z : tensor<4xf32>
}

// CHECK-LABEL: @a_narrow_grid_is_spelled_out(
// CHECK-NOT: core.fake_quant %
// CHECK: core.floor %
func.func @a_narrow_grid_is_spelled_out(%x: tensor<4xf32>) -> tensor<4xf32> {
  %min = core.const dense<-1.0> : tensor<f32>
  %max = core.const dense<2.0> : tensor<f32>
  %z = core.fake_quant %x, %min, %max {narrow_range = true} : tensor<4xf32>
  return %z : tensor<4xf32>
}

core.table {name = "close", keys = dense<[3, 1, 2]> : tensor<3xi32>, values = dense<[0.5, 1.5, 2.5]> : tensor<3xf32>}
// CHECK-LABEL: @close_keys_are_places(
// CHECK-NOT: core.less_equal %
// CHECK-COUNT-2: core.gather %
// CHECK-NOT: core.table_find %
func.func @close_keys_are_places(%keys: tensor<4xi32>) -> tensor<4xf32> {
  %default = core.const dense<-1.0> : tensor<f32>
  %z = core.table_find %keys, %default {name = "close"} : tensor<4xf32>
  return %z : tensor<4xf32>
}

core.table {name = "far", keys = dense<[900000, 1, -70, 2]> : tensor<4xi64>, values = dense<[5, 6, 7, 8]> : tensor<4xi64>}
// CHECK-LABEL: @far_keys_are_searched(
// CHECK-COUNT-2: core.less_equal %
// CHECK: core.equal %
// CHECK-NOT: core.table_find %
func.func @far_keys_are_searched(%keys: tensor<4xi64>) -> tensor<4xi64> {
  %default = core.const dense<-1> : tensor<i64>
  %z = core.table_find %keys, %default {name = "far"} : tensor<4xi64>
  return %z : tensor<4xi64>
}

core.table {name = "words", keys = dense<["a", "b"]> : tensor<2x!tf_type.string>, values = dense<[5, 6]> : tensor<2xi32>}
// CHECK-LABEL: @words_give_positions(
// CHECK: core.table_find {{.*}}words/positions
// CHECK: core.gather %
func.func @words_give_positions(%keys: tensor<4x!tf_type.string>) -> tensor<4xi32> {
  %default = core.const dense<-1> : tensor<i32>
  %z = core.table_find %keys, %default {name = "words"} : tensor<4xi32>
  return %z : tensor<4xi32>
}
