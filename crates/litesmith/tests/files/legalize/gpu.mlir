// The GPU delegate. What it cannot run stays as it is, with a warning.
// RUN: opt --pass legalize=target=gpu

// CHECK-LABEL: @a_gather_stays_on_the_cpu(
// CHECK: core.gather %
func.func @a_gather_stays_on_the_cpu(%x: tensor<4x2xf32>, %i: tensor<2xi32>) -> tensor<2x2xf32> {
  // expected-warning @+1 {{the GPU delegate has no GATHER, so this op runs on the CPU}}
  %z = core.gather %x, %i : tensor<2x2xf32>
  return %z : tensor<2x2xf32>
}

// CHECK-LABEL: @a_gather_of_neighbours_is_a_slice(
// CHECK: core.slice %
func.func @a_gather_of_neighbours_is_a_slice(%x: tensor<1x4x2xf32>) -> tensor<1x2x2xf32> {
  %i = core.const dense<[1, 2]> : tensor<2xi32>
  %z = core.gather %x, %i {axis = 1} : tensor<1x2x2xf32>
  return %z : tensor<1x2x2xf32>
}

// CHECK-LABEL: @a_rewrite_that_leads_nowhere_is_undone(
// CHECK-NOT: core.split %
// CHECK: core.unpack %
func.func @a_rewrite_that_leads_nowhere_is_undone(%x: tensor<4x2xi32>) -> (tensor<4xi32>, tensor<4xi32>) {
  // expected-warning @+1 {{the GPU delegate has no UNPACK}}
  %a, %b = core.unpack %x {axis = 1, count = 2} : tensor<4xi32>, tensor<4xi32>
  return %a, %b : tensor<4xi32>, tensor<4xi32>
}

// CHECK-LABEL: @unpack(
// CHECK: core.split %
// CHECK-COUNT-2: core.reshape %
func.func @unpack(%x: tensor<4x2xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %a, %b = core.unpack %x {axis = 1, count = 2} : tensor<4xf32>, tensor<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @a_slice_has_three_axes_and_keeps_them(
// CHECK: core.slice {{.*}}tensor<1x4x1xf32>
// CHECK: core.reshape %
func.func @a_slice_has_three_axes_and_keeps_them(%x: tensor<4x2xf32>) -> tensor<4xf32> {
  %at = core.const dense<[0, 1]> : tensor<2xi32>
  %step = core.const dense<[1, 1]> : tensor<2xi32>
  %z = core.strided_slice %x, %at, %at, %step {end_mask = 1, shrink_mask = 2} : tensor<4xf32>
  return %z : tensor<4xf32>
}

// CHECK-LABEL: @reverse(
// CHECK: core.strided_slice %
func.func @reverse(%x: tensor<1x4x2xf32>) -> tensor<1x4x2xf32> {
  %axes = core.const dense<[1]> : tensor<1xi32>
  %z = core.reverse %x, %axes : tensor<1x4x2xf32>
  return %z : tensor<1x4x2xf32>
}

// CHECK-LABEL: @one_factor_is_repeated(
// CHECK: core.const {{.*}}tensor<1x2xf32>
// CHECK: core.tile %
// CHECK: core.mul %
func.func @one_factor_is_repeated(%x: tensor<4x1xf32>) -> tensor<4x2xf32> {
  %w = core.const dense<[[1.0, 2.0]]> : tensor<1x2xf32>
  %z = core.mul %x, %w : tensor<4x2xf32>
  return %z : tensor<4x2xf32>
}

// CHECK-LABEL: @a_selection_is_not_broadcast(
// CHECK: core.tile %
// CHECK: core.select %
func.func @a_selection_is_not_broadcast(%c: tensor<4x2xi1>, %x: tensor<2xf32>) -> tensor<4x2xf32> {
  %zero = core.const dense<0.0> : tensor<f32>
  %z = core.select %c, %x, %zero : tensor<4x2xf32>
  return %z : tensor<4x2xf32>
}

// CHECK-LABEL: @booleans_become_integers_through_floats(
// CHECK: core.cast {{.*}}to = f32
// CHECK: core.cast {{.*}}to = i32
func.func @booleans_become_integers_through_floats(%x: tensor<4xi1>) -> tensor<4xi32> {
  %z = core.cast %x {to = i32} : tensor<4xi32>
  return %z : tensor<4xi32>
}

// CHECK-LABEL: @softmax_with_beta(
// CHECK: core.mul %
// CHECK: core.softmax %
func.func @softmax_with_beta(%x: tensor<4xf32>) -> tensor<4xf32> {
  %z = core.softmax %x {beta = 2.0} : tensor<4xf32>
  return %z : tensor<4xf32>
}

// CHECK-LABEL: @log_softmax(
// CHECK: core.exp %
// CHECK: core.log %
func.func @log_softmax(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %z = core.log_softmax %x : tensor<2x4xf32>
  return %z : tensor<2x4xf32>
}

// CHECK-LABEL: @l2_normalize(
// CHECK: core.sqrt %
// CHECK: core.div %
func.func @l2_normalize(%x: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %z = core.l2_normalize %x : tensor<2x4xf32>
  return %z : tensor<2x4xf32>
}

// CHECK-LABEL: @l2_pooling(
// CHECK: core.pool {{.*}}kind = average
// CHECK: core.sqrt %
func.func @l2_pooling(%x: tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32> {
  %z = core.pool %x {kind = l2, window = [2, 2], strides = [1, 1], padding = same} : tensor<1x2x2x1xf32>
  return %z : tensor<1x2x2x1xf32>
}

// CHECK-LABEL: @rounding(
// CHECK-NOT: core.round %
// CHECK-NOT: core.ceil %
// CHECK: return
func.func @rounding(%x: tensor<8xf32>) -> tensor<8xf32> {
  %a = core.round %x : tensor<8xf32>
  %z = core.ceil %a : tensor<8xf32>
  return %z : tensor<8xf32>
}

// CHECK-LABEL: @a_depth_multiplier_makes_groups(
// CHECK: core.conv %
func.func @a_depth_multiplier_makes_groups(%x: tensor<1x2x2x2xf32>) -> tensor<1x2x2x4xf32> {
  %w = core.const dense<[[[[1.0, 2.0, 3.0, 4.0]]]]> : tensor<1x1x1x4xf32>
  %z = core.depthwise_conv %x, %w {padding = same} : tensor<1x2x2x4xf32>
  return %z : tensor<1x2x2x4xf32>
}

// CHECK-LABEL: @a_constant_input_is_a_matrix(
// CHECK: core.matmul %
// CHECK: core.add %
func.func @a_constant_input_is_a_matrix(%w: tensor<3x2xf32>, %bias: tensor<3xf32>) -> tensor<1x3xf32> {
  %x = core.const dense<[[1.0, 2.0]]> : tensor<1x2xf32>
  %z = core.dense %x, %w, %bias : tensor<1x3xf32>
  return %z : tensor<1x3xf32>
}

// CHECK-LABEL: @a_third_input_is_added_afterwards(
// CHECK: core.dense %
// CHECK: core.add %
func.func @a_third_input_is_added_afterwards(%x: tensor<1x2xf32>, %w: tensor<3x2xf32>, %bias: tensor<3xf32>) -> tensor<1x3xf32> {
  %z = core.dense %x, %w, %bias : tensor<1x3xf32>
  return %z : tensor<1x3xf32>
}
