// Operators that came after the oldest runtime.
// RUN: opt --pass legalize=min-runtime=2.4

// CHECK-LABEL: @gelu(
// CHECK-NOT: core.gelu %
// CHECK: core.logistic %
func.func @gelu(%x: tensor<4xf32>) -> tensor<4xf32> {
  %z = core.gelu %x : tensor<4xf32>
  return %z : tensor<4xf32>
}

// CHECK-LABEL: @an_activation_stands_alone(
// CHECK: core.transpose_conv %
// CHECK: core.relu %
func.func @an_activation_stands_alone(%x: tensor<1x1x1x1xf32>, %w: tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32> {
  %shape = core.const dense<[1, 2, 2, 1]> : tensor<4xi32>
  %z = core.transpose_conv %x, %w, %shape {strides = [1, 1], padding = valid, activation = relu} : tensor<1x2x2x1xf32>
  return %z : tensor<1x2x2x1xf32>
}

// CHECK-LABEL: @groups_are_convolved_one_by_one(
// CHECK: core.split %
// CHECK-COUNT-2: core.conv %
// CHECK: core.concat %
func.func @groups_are_convolved_one_by_one(%x: tensor<1x2x2x4xf32>, %w: tensor<2x1x1x2xf32>) -> tensor<1x2x2x2xf32> {
  %z = core.conv %x, %w {strides = [1, 1], dilations = [1, 1], padding = same} : tensor<1x2x2x2xf32>
  return %z : tensor<1x2x2x2xf32>
}

// CHECK-LABEL: @a_broadcast_tiles(
// CHECK: core.tile %
func.func @a_broadcast_tiles(%x: tensor<2xf32>) -> tensor<3x2xf32> {
  %shape = core.const dense<[3, 2]> : tensor<2xi32>
  %z = core.broadcast_to %x, %shape : tensor<3x2xf32>
  return %z : tensor<3x2xf32>
}

// CHECK-LABEL: @a_product_has_four_axes(
// CHECK: core.mul {{.*}}tensor<16x2xf32>
func.func @a_product_has_four_axes(%x: tensor<2x2x2x2x2xf32>, %y: tensor<2xf32>) -> tensor<2x2x2x2x2xf32> {
  %z = core.mul %x, %y : tensor<2x2x2x2x2xf32>
  return %z : tensor<2x2x2x2x2xf32>
}

// CHECK-LABEL: @the_first_factor_is_transposed_beforehand(
// CHECK: core.transpose %
// CHECK: core.matmul %
func.func @the_first_factor_is_transposed_beforehand(%x: tensor<3x2xf32>, %y: tensor<3x2xf32>) -> tensor<2x2xf32> {
  %z = core.matmul %x, %y {transpose_a = true} : tensor<2x2xf32>
  return %z : tensor<2x2xf32>
}

// CHECK-LABEL: @one_axis_is_reversed_at_a_time(
// CHECK-COUNT-2: core.reverse %
func.func @one_axis_is_reversed_at_a_time(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %axes = core.const dense<[0, 1]> : tensor<2xi32>
  %z = core.reverse %x, %axes : tensor<2x3xf32>
  return %z : tensor<2x3xf32>
}
