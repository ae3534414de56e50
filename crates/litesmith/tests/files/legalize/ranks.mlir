// Ops of a higher rank than their kernels take.
// RUN: opt --pass legalize

// CHECK-LABEL: @axes_that_broadcast_alike_merge(
// CHECK: core.less {{.*}}tensor<?x6xi1>
// CHECK: core.reshape %
func.func @axes_that_broadcast_alike_merge(%x: tensor<?x2x3x2x3xf32>, %y: tensor<2x3xf32>) -> tensor<?x2x3x2x3xi1> {
  %z = core.less %x, %y : tensor<?x2x3x2x3xi1>
  return %z : tensor<?x2x3x2x3xi1>
}

// CHECK-LABEL: @equal_shapes_need_nothing(
// CHECK-NOT: core.reshape %
// CHECK: core.less %
func.func @equal_shapes_need_nothing(%x: tensor<2x2x2x2x2x2x2xf32>, %y: tensor<2x2x2x2x2x2x2xf32>) -> tensor<2x2x2x2x2x2x2xi1> {
  %z = core.less %x, %y : tensor<2x2x2x2x2x2x2xi1>
  return %z : tensor<2x2x2x2x2x2x2xi1>
}

// CHECK-LABEL: @arithmetic_takes_six_axes(
// CHECK-NOT: core.reshape %
// CHECK: core.mul %
func.func @arithmetic_takes_six_axes(%x: tensor<2x2x2x2x2x2xf32>, %y: tensor<2x1x2x1x2x1xf32>) -> tensor<2x2x2x2x2x2xf32> {
  %z = core.mul %x, %y : tensor<2x2x2x2x2x2xf32>
  return %z : tensor<2x2x2x2x2x2xf32>
}

// CHECK-LABEL: @alternating_axes_are_repeated_first(
// CHECK: core.broadcast_to %
// CHECK: core.less {{.*}}tensor<32xi1>
func.func @alternating_axes_are_repeated_first(%x: tensor<2x2x2x2x2xf32>, %y: tensor<2x1x2x1x2xf32>) -> tensor<2x2x2x2x2xi1> {
  %z = core.less %x, %y : tensor<2x2x2x2x2xi1>
  return %z : tensor<2x2x2x2x2xi1>
}

// CHECK-LABEL: @neighbours_transpose_together(
// CHECK: core.transpose {{.*}}tensor<12x?xf32>
// CHECK-NOT: core.transpose %
func.func @neighbours_transpose_together(%x: tensor<?x2x3x1x2x3x2xf32>) -> tensor<2x3x2x1x?x2x3xf32> {
  %order = core.const dense<[4, 5, 6, 3, 0, 1, 2]> : tensor<7xi32>
  %z = core.transpose %x, %order : tensor<2x3x2x1x?x2x3xf32>
  return %z : tensor<2x3x2x1x?x2x3xf32>
}

// CHECK-LABEL: @a_transpose_in_steps(
// CHECK-COUNT-2: core.transpose %
func.func @a_transpose_in_steps(%x: tensor<2x2x2x2x2x2x2x2xf32>) -> tensor<2x2x2x2x2x2x2x2xf32> {
  %order = core.const dense<[7, 6, 5, 4, 3, 2, 1, 0]> : tensor<8xi32>
  %z = core.transpose %x, %order : tensor<2x2x2x2x2x2x2x2xf32>
  return %z : tensor<2x2x2x2x2x2x2x2xf32>
}

// No rule applies, and the current runtime takes it as it is.
// NO-RUN: @an_order_from_data_stays needs a permutation
// CHECK-LABEL: @an_order_from_data_stays(
// CHECK-NOT: core.reshape %
// CHECK: core.transpose %
func.func @an_order_from_data_stays(%x: tensor<1x1x1x1x1x1x2xf32>, %order: tensor<7xi32>) -> tensor<?x?x?x?x?x?x?xf32> {
  %z = core.transpose %x, %order : tensor<?x?x?x?x?x?x?xf32>
  return %z : tensor<?x?x?x?x?x?x?xf32>
}

// CHECK-LABEL: @a_reduction_merges_runs(
// CHECK: core.reshape {{.*}}tensor<2x4x8x2xf32>
// CHECK: core.reduce %
func.func @a_reduction_merges_runs(%x: tensor<2x2x2x2x2x2x2xf32>) -> tensor<2x2x2x2xf32> {
  %axes = core.const dense<[1, 2, 6]> : tensor<3xi32>
  %z = core.reduce %x, %axes {kind = sum} : tensor<2x2x2x2xf32>
  return %z : tensor<2x2x2x2xf32>
}

// CHECK-LABEL: @a_reduction_of_alternating_axes_gathers_them(
// CHECK: core.transpose %
// CHECK: core.reshape {{.*}}tensor<8x16xf32>
// CHECK: core.reduce %
func.func @a_reduction_of_alternating_axes_gathers_them(%x: tensor<2x2x2x2x2x2x2xf32>) -> tensor<2x2x2xf32> {
  %axes = core.const dense<[0, 2, 4, 6]> : tensor<4xi32>
  %z = core.reduce %x, %axes {kind = mean} : tensor<2x2x2xf32>
  return %z : tensor<2x2x2xf32>
}

// CHECK-LABEL: @xnnpack_leaves_integers_alone(
// CHECK-NOT: core.reshape %
// CHECK: core.concat %
func.func @xnnpack_leaves_integers_alone(%x: tensor<2x2x2x2x2x2x2xi32>) -> tensor<2x2x2x4x2x2x2xi32> {
  %z = core.concat %x, %x {axis = 3} : tensor<2x2x2x4x2x2x2xi32>
  return %z : tensor<2x2x2x4x2x2x2xi32>
}

// CHECK-LABEL: @a_concatenation_has_three_axes(
// CHECK: core.concat {{.*}}tensor<?x4x8xf32>
func.func @a_concatenation_has_three_axes(%x: tensor<?x2x2x2x2x2x2xf32>) -> tensor<?x2x2x4x2x2x2xf32> {
  %z = core.concat %x, %x {axis = 3} : tensor<?x2x2x4x2x2x2xf32>
  return %z : tensor<?x2x2x4x2x2x2xf32>
}

// CHECK-LABEL: @softmax_on_rows(
// CHECK: core.softmax {{.*}}tensor<64x3xf32>
func.func @softmax_on_rows(%x: tensor<2x2x2x2x2x2x3xf32>) -> tensor<2x2x2x2x2x2x3xf32> {
  %z = core.softmax %x : tensor<2x2x2x2x2x2x3xf32>
  return %z : tensor<2x2x2x2x2x2x3xf32>
}

// CHECK-LABEL: @a_product_has_one_batch(
// CHECK-COUNT-2: core.broadcast_to %
// CHECK: core.matmul {{.*}}tensor<16x2x2xf32>
func.func @a_product_has_one_batch(%x: tensor<2x1x2x2x2x3xf32>, %y: tensor<2x1x1x3x2xf32>) -> tensor<2x2x2x2x2x2xf32> {
  %z = core.matmul %x, %y : tensor<2x2x2x2x2x2xf32>
  return %z : tensor<2x2x2x2x2x2xf32>
}

// CHECK-LABEL: @a_slice_merges_what_it_leaves(
// CHECK: core.slice {{.*}}tensor<?x2x4xf32>
func.func @a_slice_merges_what_it_leaves(%x: tensor<?x2x2x3x2x2xf32>) -> tensor<?x2x2x2x2x2xf32> {
  %begin = core.const dense<[0, 0, 0, 1, 0, 0]> : tensor<6xi32>
  %size = core.const dense<[-1, 2, 2, 2, 2, 2]> : tensor<6xi32>
  %z = core.slice %x, %begin, %size : tensor<?x2x2x2x2x2xf32>
  return %z : tensor<?x2x2x2x2x2xf32>
}

// CHECK-LABEL: @a_pad_in_two_steps(
// CHECK-COUNT-2: core.pad %
// CHECK-NOT: core.pad %
func.func @a_pad_in_two_steps(%x: tensor<1x1x1x1x1x1xf32>) -> tensor<3x3x3x3x3x3xf32> {
  %margins = core.const dense<1> : tensor<6x2xi32>
  %z = core.pad %x, %margins : tensor<3x3x3x3x3x3xf32>
  return %z : tensor<3x3x3x3x3x3xf32>
}

// CHECK-LABEL: @a_scalar_has_nothing_to_move(
// CHECK-NOT: core.transpose %
// CHECK: return %arg0
func.func @a_scalar_has_nothing_to_move(%x: tensor<f32>) -> tensor<f32> {
  %order = core.const dense<[]> : tensor<0xi32>
  %z = core.transpose %x, %order : tensor<f32>
  return %z : tensor<f32>
}

// CHECK-LABEL: @a_broadcast_tiles(
// CHECK: core.tile %
func.func @a_broadcast_tiles(%x: tensor<2xf32>) -> tensor<2x1x1x1x1x1x1x1x2xf32> {
  %shape = core.const dense<[2, 1, 1, 1, 1, 1, 1, 1, 2]> : tensor<9xi32>
  %z = core.broadcast_to %x, %shape : tensor<2x1x1x1x1x1x1x1x2xf32>
  return %z : tensor<2x1x1x1x1x1x1x1x2xf32>
}

// CHECK-LABEL: @three_block_axes_transpose(
// CHECK-NOT: core.space_to_batch %
// CHECK-NOT: core.batch_to_space %
// CHECK: return
func.func @three_block_axes_transpose(%x: tensor<1x2x2x2x1xf32>) -> tensor<1x2x2x2x1xf32> {
  %block = core.const dense<[2, 2, 1]> : tensor<3xi32>
  %margins = core.const dense<0> : tensor<3x2xi32>
  %a = core.space_to_batch %x, %block, %margins : tensor<4x1x1x2x1xf32>
  %b = core.batch_to_space %a, %block, %margins : tensor<1x2x2x2x1xf32>
  return %b : tensor<1x2x2x2x1xf32>
}
