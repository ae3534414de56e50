// Broadcasts that an op does by itself, or that can wait.
// RUN: opt --pass simplify

// CHECK-LABEL: @a_broadcast_that_repeats_nothing(
// CHECK-NOT: core.tile %
// CHECK-NOT: core.broadcast_to %
// CHECK: core.reshape %
func.func @a_broadcast_that_repeats_nothing(%x: tensor<2x3xf32>) -> tensor<1x2x3xf32> {
  %i1 = core.const dense<[1, 1]> : tensor<2xi32>
  %i2 = core.const dense<[1, 2, 3]> : tensor<3xi32>
  %a = core.tile %x, %i1 : tensor<2x3xf32>
  %b = core.broadcast_to %a, %i2 : tensor<1x2x3xf32>
  return %b : tensor<1x2x3xf32>
}

// CHECK-LABEL: @an_elementwise_op_broadcasts(
// CHECK-NOT: core.broadcast_to %
// CHECK: core.add %arg0, %arg1
func.func @an_elementwise_op_broadcasts(%x: tensor<?x3xf32>, %y: tensor<3xf32>) -> tensor<?x3xf32> {
  %s = core.shape %x : tensor<2xi32>
  %a = core.broadcast_to %y, %s : tensor<?x3xf32>
  %b = core.add %x, %a : tensor<?x3xf32>
  return %b : tensor<?x3xf32>
}

// CHECK-LABEL: @a_tiled_unit_axis_is_a_broadcast(
// CHECK-NOT: core.tile %
// CHECK: core.mul %
func.func @a_tiled_unit_axis_is_a_broadcast(%x: tensor<2x3xf32>, %y: tensor<2x1xf32>) -> tensor<2x3xf32> {
  %i1 = core.const dense<[1, 3]> : tensor<2xi32>
  %a = core.tile %y, %i1 : tensor<2x3xf32>
  %b = core.mul %x, %a : tensor<2x3xf32>
  return %b : tensor<2x3xf32>
}

// CHECK-LABEL: @a_real_tiling_stays(
// CHECK: core.tile %
// CHECK: core.mul %
func.func @a_real_tiling_stays(%x: tensor<2x4xf32>, %y: tensor<2x2xf32>) -> tensor<2x4xf32> {
  %i1 = core.const dense<[1, 2]> : tensor<2xi32>
  %a = core.tile %y, %i1 : tensor<2x4xf32>
  %b = core.mul %x, %a : tensor<2x4xf32>
  return %b : tensor<2x4xf32>
}

// CHECK-LABEL: @a_filled_constant_shrinks(
// CHECK: dense<2.0> : tensor<f32>
// CHECK: core.mul %
func.func @a_filled_constant_shrinks(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %c1 = core.const dense<2.0> : tensor<2x3xf32>
  %a = core.mul %x, %c1 : tensor<2x3xf32>
  return %a : tensor<2x3xf32>
}

// CHECK-LABEL: @the_broadcast_comes_last(
// CHECK: core.exp %
// CHECK-SAME: tensor<3xf32>
// CHECK: core.add %
// CHECK-SAME: tensor<3xf32>
// CHECK: core.broadcast_to %
func.func @the_broadcast_comes_last(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<2x3xf32> {
  %i1 = core.const dense<[2, 3]> : tensor<2xi32>
  %a = core.broadcast_to %x, %i1 : tensor<2x3xf32>
  %b = core.exp %a : tensor<2x3xf32>
  %c = core.add %b, %y : tensor<2x3xf32>
  return %c : tensor<2x3xf32>
}

// CHECK-LABEL: @an_integer_division_waits_for_its_broadcast(
// CHECK: core.broadcast_to %
// CHECK: core.floor_div %
func.func @an_integer_division_waits_for_its_broadcast(%x: tensor<3xi32>) -> tensor<2x3xi32> {
  %i1 = core.const dense<[2, 3]> : tensor<2xi32>
  %i2 = core.const dense<2> : tensor<i32>
  %a = core.broadcast_to %x, %i1 : tensor<2x3xi32>
  %b = core.floor_div %a, %i2 : tensor<2x3xi32>
  return %b : tensor<2x3xi32>
}

// CHECK-LABEL: @a_product_broadcasts_its_batch(
// CHECK-NOT: core.broadcast_to %
// CHECK: core.matmul %
func.func @a_product_broadcasts_its_batch(%x: tensor<2x3x4xf32>, %y: tensor<4x2xf32>) -> tensor<2x3x2xf32> {
  %i1 = core.const dense<[2, 4, 2]> : tensor<3xi32>
  %a = core.broadcast_to %y, %i1 : tensor<2x4x2xf32>
  %b = core.matmul %x, %a : tensor<2x3x2xf32>
  return %b : tensor<2x3x2xf32>
}

// CHECK-LABEL: @a_product_does_not_broadcast_its_matrix(
// CHECK: core.broadcast_to %
// CHECK: core.matmul %
func.func @a_product_does_not_broadcast_its_matrix(%x: tensor<2x3x4xf32>, %y: tensor<1x2xf32>) -> tensor<2x3x2xf32> {
  %i1 = core.const dense<[2, 4, 2]> : tensor<3xi32>
  %a = core.broadcast_to %y, %i1 : tensor<2x4x2xf32>
  %b = core.matmul %x, %a : tensor<2x3x2xf32>
  return %b : tensor<2x3x2xf32>
}

// CHECK-LABEL: @a_product_keeps_the_only_batch(
// CHECK: core.broadcast_to %
// CHECK: core.matmul %
func.func @a_product_keeps_the_only_batch(%x: tensor<3x4xf32>, %y: tensor<4x2xf32>) -> tensor<2x3x2xf32> {
  %i1 = core.const dense<[2, 4, 2]> : tensor<3xi32>
  %a = core.broadcast_to %y, %i1 : tensor<2x4x2xf32>
  %b = core.matmul %x, %a : tensor<2x3x2xf32>
  return %b : tensor<2x3x2xf32>
}

// CHECK-LABEL: @a_transposed_fill(
// CHECK: core.broadcast_to %
// CHECK-NOT: core.transpose %
func.func @a_transposed_fill(%x: tensor<f32>) -> tensor<3x2xf32> {
  %i1 = core.const dense<[2, 3]> : tensor<2xi32>
  %i2 = core.const dense<[1, 0]> : tensor<2xi32>
  %a = core.broadcast_to %x, %i1 : tensor<2x3xf32>
  %b = core.transpose %a, %i2 : tensor<3x2xf32>
  return %b : tensor<3x2xf32>
}

// CHECK-LABEL: @one_index_for_all_picks_one_row(
// CHECK-NOT: core.gather %
// CHECK: core.broadcast_to %
// CHECK-NOT: core.gather %
func.func @one_index_for_all_picks_one_row(%ids: tensor<?xi32>) -> tensor<?x3xf32> {
  %i1 = core.const dense<1> : tensor<i32>
  %w1 = core.const dense<[[1.0, 2.0, 2.0], [0.5, -1.0, -0.5]]> : tensor<2x3xf32>
  %s = core.shape %ids : tensor<1xi32>
  %a = core.broadcast_to %i1, %s : tensor<?xi32>
  %b = core.gather %w1, %a : tensor<?x3xf32>
  return %b : tensor<?x3xf32>
}

// CHECK-LABEL: @leading_unit_axes_are_implied(
// CHECK-NOT: core.reshape %
// CHECK: core.add %
func.func @leading_unit_axes_are_implied(%x: tensor<2x3xf32>, %y: tensor<3xf32>) -> tensor<2x3xf32> {
  %i1 = core.const dense<[1, 3]> : tensor<2xi32>
  %a = core.reshape %y, %i1 : tensor<1x3xf32>
  %b = core.add %x, %a : tensor<2x3xf32>
  return %b : tensor<2x3xf32>
}

// CHECK-LABEL: @unit_axes_that_give_the_rank_stay(
// CHECK: core.reshape %
// CHECK: core.add %
func.func @unit_axes_that_give_the_rank_stay(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<1x3xf32> {
  %i1 = core.const dense<[1, 3]> : tensor<2xi32>
  %a = core.reshape %y, %i1 : tensor<1x3xf32>
  %b = core.add %a, %x : tensor<1x3xf32>
  return %b : tensor<1x3xf32>
}
