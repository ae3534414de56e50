// Scales, shifts and activations become part of a layer.
// RUN: opt --pass fuse --explain

// CHECK-LABEL: @batch_norm_and_relu(
// CHECK-NOT: core.mul %
// CHECK: core.conv %
// CHECK-SAME: activation = relu6
// CHECK-NOT: core.mul %
// CHECK-NOT: core.add %
// CHECK-NOT: core.relu6 %
func.func @batch_norm_and_relu(%x: tensor<?x4x4x1xf32>) -> tensor<?x4x4x2xf32> {
  %w1 = core.const dense<[[[[0.5], [2.0]], [[1.0], [-2.0]]], [[[-2.0], [-0.5]], [[2.0], [0.5]]]]> : tensor<2x2x2x1xf32>
  %c1 = core.const dense<[0.5, 1.5]> : tensor<2xf32>
  %w2 = core.const dense<[[[[-2.0, 0.5]]]]> : tensor<1x1x1x2xf32>
  %c2 = core.const dense<[2.0, 1.0]> : tensor<2xf32>
  %a = core.conv %x, %w1 {strides = [1, 1], dilations = [1, 1], padding = same} : tensor<?x4x4x2xf32>
  %b = core.sub %a, %c1 : tensor<?x4x4x2xf32>
  %c = core.mul %b, %w2 : tensor<?x4x4x2xf32>
  %d = core.add %c, %c2 : tensor<?x4x4x2xf32>
  %e = core.relu6 %d : tensor<?x4x4x2xf32>
  return %e : tensor<?x4x4x2xf32>
}

// CHECK-LABEL: @into_a_depthwise_convolution(
// CHECK: core.depthwise_conv %
// CHECK-NOT: core.div %
// CHECK-NOT: core.sub %
func.func @into_a_depthwise_convolution(%x: tensor<1x4x4x2xf32>) -> tensor<1x4x4x2xf32> {
  %w1 = core.const dense<[[[[0.5, 1.0], [0.5, 0.5]], [[0.5, -2.0], [3.0, 0.5]]]]> : tensor<1x2x2x2xf32>
  %c1 = core.const dense<[2.0, -4.0]> : tensor<2xf32>
  %c2 = core.const dense<1.0> : tensor<f32>
  %a = core.depthwise_conv %x, %w1 {padding = same} : tensor<1x4x4x2xf32>
  %b = core.div %a, %c1 : tensor<1x4x4x2xf32>
  %c = core.sub %c2, %b : tensor<1x4x4x2xf32>
  return %c : tensor<1x4x4x2xf32>
}

// CHECK-LABEL: @into_a_transposed_convolution(
// CHECK: core.transpose_conv %
// CHECK-NOT: core.mul %
// CHECK-NOT: core.add %
func.func @into_a_transposed_convolution(%x: tensor<1x2x2x1xf32>) -> tensor<1x4x4x2xf32> {
  %w1 = core.const dense<[[[[0.5], [2.0]], [[1.0], [-2.0]]], [[[-2.0], [-0.5]], [[2.0], [0.5]]]]> : tensor<2x2x2x1xf32>
  %i1 = core.const dense<[1, 4, 4, 2]> : tensor<4xi32>
  %c1 = core.const dense<[2.0, -1.0]> : tensor<2xf32>
  %c2 = core.const dense<1.0> : tensor<f32>
  %a = core.transpose_conv %x, %w1, %i1 {strides = [2, 2], padding = same} : tensor<1x4x4x2xf32>
  %b = core.mul %a, %c1 : tensor<1x4x4x2xf32>
  %c = core.add %b, %c2 : tensor<1x4x4x2xf32>
  return %c : tensor<1x4x4x2xf32>
}

// CHECK-LABEL: @a_positive_scale_passes_a_relu(
// CHECK: core.dense %
// CHECK-NOT: core.mul %
func.func @a_positive_scale_passes_a_relu(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %w1 = core.const dense<[[-0.5, 1.0], [0.5, 0.5]]> : tensor<2x2xf32>
  %c1 = core.const dense<[2.0, 3.0]> : tensor<2xf32>
  %a = core.dense %x, %w1 {activation = relu} : tensor<?x2xf32>
  %b = core.mul %a, %c1 : tensor<?x2xf32>
  return %b : tensor<?x2xf32>
}

// CHECK-LABEL: @a_negative_scale_after_a_relu_stays(
// CHECK: core.dense %
// CHECK: core.mul %
func.func @a_negative_scale_after_a_relu_stays(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %w1 = core.const dense<[[-0.5, 1.0], [0.5, 0.5]]> : tensor<2x2xf32>
  %c1 = core.const dense<[2.0, -1.0]> : tensor<2xf32>
  %a = core.dense %x, %w1 {activation = relu} : tensor<?x2xf32>
  // expected-remark @+1 {{an activation comes before}}
  %b = core.mul %a, %c1 : tensor<?x2xf32>
  return %b : tensor<?x2xf32>
}

// CHECK-LABEL: @a_result_that_is_used_twice(
// CHECK: core.dense %
// CHECK: core.add %
func.func @a_result_that_is_used_twice(%x: tensor<?x2xf32>) -> (tensor<?x2xf32>, tensor<?x2xf32>) {
  %w1 = core.const dense<[[-0.5, 1.0], [0.5, 0.5]]> : tensor<2x2xf32>
  %c1 = core.const dense<1.0> : tensor<f32>
  %a = core.dense %x, %w1 : tensor<?x2xf32>
  // expected-remark @+1 {{the layer's result is used elsewhere}}
  %b = core.add %a, %c1 : tensor<?x2xf32>
  return %a, %b : tensor<?x2xf32>, tensor<?x2xf32>
}

// CHECK-LABEL: @a_bias_that_raises_the_rank_stays(
// CHECK: core.dense %
// CHECK: core.add %
func.func @a_bias_that_raises_the_rank_stays(%x: tensor<3x2xf32>) -> tensor<1x3x2xf32> {
  %w1 = core.const dense<[[-0.5, 1.0], [0.5, 0.5]]> : tensor<2x2xf32>
  %w2 = core.const dense<[[[-1.0, -2.0]]]> : tensor<1x1x2xf32>
  %a = core.dense %x, %w1 : tensor<3x2xf32>
  // expected-remark @+1 {{the constant changes the shape}}
  %b = core.add %a, %w2 : tensor<1x3x2xf32>
  return %b : tensor<1x3x2xf32>
}

// CHECK-LABEL: @a_shift_by_row_stays(
// CHECK: core.dense %
// CHECK: core.add %
func.func @a_shift_by_row_stays(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w1 = core.const dense<[[-0.5, 1.0], [0.5, 0.5]]> : tensor<2x2xf32>
  %w2 = core.const dense<[[-2.0], [1.0]]> : tensor<2x1xf32>
  %a = core.dense %x, %w1 : tensor<2x2xf32>
  // expected-remark @+1 {{varies by more than the channel}}
  %b = core.add %a, %w2 : tensor<2x2xf32>
  return %b : tensor<2x2xf32>
}

// CHECK-LABEL: @a_rounding_shift_stays(
// CHECK: core.dense %
// CHECK: core.add %
func.func @a_rounding_shift_stays(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %w1 = core.const dense<[[-0.5, 1.0], [0.5, 0.5]]> : tensor<2x2xf32>
  %c1 = core.const dense<12582912.0> : tensor<f32>
  %a = core.dense %x, %w1 : tensor<2x2xf32>
  // expected-remark @+1 {{would lose digits}}
  %b = core.add %a, %c1 : tensor<2x2xf32>
  return %b : tensor<2x2xf32>
}

// CHECK-LABEL: @weights_from_outside_take_no_scale(
// CHECK: core.dense %
// CHECK: core.mul %
func.func @weights_from_outside_take_no_scale(%x: tensor<2x2xf32>, %w: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %c1 = core.const dense<2.0> : tensor<f32>
  %a = core.dense %x, %w : tensor<2x2xf32>
  // expected-remark @+1 {{the weights are not a float32 constant}}
  %b = core.mul %a, %c1 : tensor<2x2xf32>
  return %b : tensor<2x2xf32>
}

// CHECK-LABEL: @a_bias_from_outside_takes_no_shift(
// CHECK: core.dense %
// CHECK: core.add %
func.func @a_bias_from_outside_takes_no_shift(%x: tensor<2x2xf32>, %bias: tensor<2xf32>) -> tensor<2x2xf32> {
  %w1 = core.const dense<[[-0.5, 1.0], [0.5, 0.5]]> : tensor<2x2xf32>
  %c1 = core.const dense<2.0> : tensor<f32>
  %a = core.dense %x, %w1, %bias : tensor<2x2xf32>
  // expected-remark @+1 {{the bias is not a float32 constant}}
  %b = core.add %a, %c1 : tensor<2x2xf32>
  return %b : tensor<2x2xf32>
}

// CHECK-LABEL: @shared_weights_take_no_scale(
// CHECK: core.dense %
// CHECK: core.mul %
func.func @shared_weights_take_no_scale(%x: tensor<1x200xf32>, %y: tensor<1x200xf32>)
    -> (tensor<1x100xf32>, tensor<1x100xf32>) {
  %c1 = core.const dense<2.0> : tensor<f32>
  %w = core.const dense<0.25> : tensor<100x200xf32>
  %a = core.dense %x, %w : tensor<1x100xf32>
  // expected-remark @+1 {{would be stored twice}}
  %b = core.mul %a, %c1 : tensor<1x100xf32>
  %c = core.dense %y, %w : tensor<1x100xf32>
  return %b, %c : tensor<1x100xf32>, tensor<1x100xf32>
}

// CHECK-LABEL: @a_normalized_input(
// CHECK-NOT: core.sub %
// CHECK-NOT: core.div %
// CHECK: core.conv %arg0
func.func @a_normalized_input(%x: tensor<1x3x3x2xf32>) -> tensor<1x2x2x1xf32> {
  %c1 = core.const dense<[0.5, 0.25]> : tensor<2xf32>
  %c2 = core.const dense<[2.0, 4.0]> : tensor<2xf32>
  %w1 = core.const dense<[[[[0.5, 1.0], [0.5, 0.5]], [[0.5, -2.0], [3.0, 0.5]]]]> : tensor<1x2x2x2xf32>
  %a = core.sub %x, %c1 : tensor<1x3x3x2xf32>
  %b = core.div %a, %c2 : tensor<1x3x3x2xf32>
  %c = core.conv %b, %w1 {strides = [1, 1], dilations = [1, 1], padding = valid} : tensor<1x2x2x1xf32>
  return %c : tensor<1x2x2x1xf32>
}

// CHECK-LABEL: @a_shift_before_padding_stays(
// CHECK: core.add %
// CHECK: core.conv %
func.func @a_shift_before_padding_stays(%x: tensor<1x3x3x1xf32>) -> tensor<1x3x3x1xf32> {
  %c1 = core.const dense<1.0> : tensor<f32>
  %w1 = core.const dense<[[[[1.0], [2.0]], [[-0.5], [-2.0]]]]> : tensor<1x2x2x1xf32>
  %a = core.add %x, %c1 : tensor<1x3x3x1xf32>
  // expected-remark @+1 {{the padding would have to be shifted}}
  %c = core.conv %a, %w1 {strides = [1, 1], dilations = [1, 1], padding = same} : tensor<1x3x3x1xf32>
  return %c : tensor<1x3x3x1xf32>
}

// CHECK-LABEL: @a_scale_passes_a_shift_that_stays(
// CHECK-NOT: core.div %
// CHECK: dense<-128.0>
// CHECK: core.add %
// CHECK-NOT: core.mul %
// CHECK: core.conv %
func.func @a_scale_passes_a_shift_that_stays(%x: tensor<1x3x3x1xf32>) -> tensor<1x3x3x1xf32> {
  %c1 = core.const dense<128.0> : tensor<f32>
  %c2 = core.const dense<1.0> : tensor<f32>
  %w1 = core.const dense<[[[[1.0], [2.0]], [[-0.5], [-2.0]]]]> : tensor<1x2x2x1xf32>
  %a = core.div %x, %c1 : tensor<1x3x3x1xf32>
  %b = core.sub %a, %c2 : tensor<1x3x3x1xf32>
  %c = core.conv %b, %w1 {strides = [1, 1], dilations = [1, 1], padding = same} : tensor<1x3x3x1xf32>
  return %c : tensor<1x3x3x1xf32>
}

// CHECK-LABEL: @a_scale_by_channel_does_not_pass(
// CHECK: core.mul %
// CHECK: core.add %
// CHECK: core.conv %
func.func @a_scale_by_channel_does_not_pass(%x: tensor<1x3x3x2xf32>) -> tensor<1x3x3x2xf32> {
  %c1 = core.const dense<[2.0, 3.0]> : tensor<2xf32>
  %c2 = core.const dense<1.0> : tensor<f32>
  %w1 = core.const dense<[[[[0.5, 3.0], [2.0, 3.0]], [[3.0, 2.0], [-1.0, -1.0]]], [[[1.0, 3.0], [2.0, -2.0]], [[0.5, -2.0], [0.5, -1.0]]]]> : tensor<2x2x2x2xf32>
  %a = core.mul %x, %c1 : tensor<1x3x3x2xf32>
  %b = core.add %a, %c2 : tensor<1x3x3x2xf32>
  %c = core.conv %b, %w1 {strides = [1, 1], dilations = [1, 1], padding = same} : tensor<1x3x3x2xf32>
  return %c : tensor<1x3x3x2xf32>
}

// CHECK-LABEL: @a_shift_before_large_weights_stays(
// CHECK: core.add %
// CHECK: core.dense %
func.func @a_shift_before_large_weights_stays(%x: tensor<1x200xf32>) -> tensor<1x100xf32> {
  %c1 = core.const dense<1.0> : tensor<f32>
  %w1 = core.const dense<0.25> : tensor<100x200xf32>
  %a = core.add %x, %c1 : tensor<1x200xf32>
  // expected-remark @+1 {{large weights are not read}}
  %c = core.dense %a, %w1 : tensor<1x100xf32>
  return %c : tensor<1x100xf32>
}

// CHECK-LABEL: @a_large_shift_before_a_layer_stays(
// CHECK: core.sub %
// CHECK: core.dense %
func.func @a_large_shift_before_a_layer_stays(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %c1 = core.const dense<2000.0> : tensor<f32>
  %w1 = core.const dense<[[-0.5, 1.0], [0.5, 0.5]]> : tensor<2x2xf32>
  %a = core.sub %x, %c1 : tensor<1x2xf32>
  // expected-remark @+1 {{would lose digits}}
  %c = core.dense %a, %w1 : tensor<1x2xf32>
  return %c : tensor<1x2xf32>
}

// CHECK-LABEL: @a_scale_with_an_activation_stays(
// CHECK: core.mul %
// CHECK: core.dense %
func.func @a_scale_with_an_activation_stays(%x: tensor<1x2xf32>) -> tensor<1x2xf32> {
  %c1 = core.const dense<2.0> : tensor<f32>
  %w1 = core.const dense<[[-0.5, 1.0], [0.5, 0.5]]> : tensor<2x2xf32>
  %a = core.mul %x, %c1 {activation = relu} : tensor<1x2xf32>
  // expected-remark @+1 {{an activation comes before the layer}}
  %c = core.dense %a, %w1 : tensor<1x2xf32>
  return %c : tensor<1x2xf32>
}

// CHECK-LABEL: @scales_that_differ_by_group_stay(
// CHECK: core.mul %
// CHECK: core.conv %
func.func @scales_that_differ_by_group_stay(%x: tensor<1x2x2x4xf32>) -> tensor<1x2x2x4xf32> {
  %c1 = core.const dense<[2.0, 3.0, 2.0, 1.0]> : tensor<4xf32>
  %w1 = core.const dense<[[[[-1.0, -1.0]]], [[[0.5, 2.0]]], [[[-0.5, -1.0]]], [[[-0.5, 3.0]]]]> : tensor<4x1x1x2xf32>
  %a = core.mul %x, %c1 : tensor<1x2x2x4xf32>
  // expected-remark @+1 {{the groups of channels differ}}
  %c = core.conv %a, %w1 {strides = [1, 1], dilations = [1, 1], padding = valid} : tensor<1x2x2x4xf32>
  return %c : tensor<1x2x2x4xf32>
}

// CHECK-LABEL: @attention_scales_its_queries(
// CHECK-NOT: core.mul %
// CHECK: core.dense %
// CHECK: core.matmul %
// CHECK-NOT: core.div %
func.func @attention_scales_its_queries(%x: tensor<3x4xf32>, %k: tensor<2x3x2xf32>) -> tensor<2x3x3xf32> {
  %w1 = core.const dense<[[-2.0, 2.0, 3.0, 1.0], [1.0, 0.5, 0.5, 0.5], [2.0, -0.5, -0.5, -0.5], [1.0, -1.0, 1.0, -2.0]]> : tensor<4x4xf32>
  %i1 = core.const dense<[3, 2, 2]> : tensor<3xi32>
  %i2 = core.const dense<[1, 0, 2]> : tensor<3xi32>
  %c1 = core.const dense<8.0> : tensor<f32>
  %q = core.dense %x, %w1 : tensor<3x4xf32>
  %a = core.reshape %q, %i1 : tensor<3x2x2xf32>
  %b = core.transpose %a, %i2 : tensor<2x3x2xf32>
  %s = core.matmul %b, %k {transpose_b = true} : tensor<2x3x3xf32>
  %t = core.div %s, %c1 : tensor<2x3x3xf32>
  return %t : tensor<2x3x3xf32>
}

// CHECK-LABEL: @a_scale_with_no_layer_to_go_to_stays(
// CHECK: core.matmul %
// CHECK: core.div %
func.func @a_scale_with_no_layer_to_go_to_stays(%x: tensor<3x2xf32>, %k: tensor<2x3xf32>) -> tensor<3x3xf32> {
  %c1 = core.const dense<8.0> : tensor<f32>
  %s = core.matmul %x, %k : tensor<3x3xf32>
  %t = core.div %s, %c1 : tensor<3x3xf32>
  return %t : tensor<3x3xf32>
}

// CHECK-LABEL: @a_bias_of_zeros(
// CHECK: core.dense %arg0, {{%[0-9]+ :}}
func.func @a_bias_of_zeros(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %w1 = core.const dense<[[-0.5, 1.0], [0.5, 0.5]]> : tensor<2x2xf32>
  %c1 = core.const dense<0.0> : tensor<2xf32>
  %a = core.dense %x, %w1, %c1 : tensor<?x2xf32>
  return %a : tensor<?x2xf32>
}

// CHECK-LABEL: @an_activation_after_a_sum(
// CHECK: core.add %
// CHECK-SAME: activation = relu6
// CHECK-NOT: core.minimum %
func.func @an_activation_after_a_sum(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %c1 = core.const dense<6.0> : tensor<f32>
  %a = core.add %x, %y : tensor<4xf32>
  %b = core.relu %a : tensor<4xf32>
  %c = core.minimum %b, %c1 : tensor<4xf32>
  return %c : tensor<4xf32>
}

// CHECK-LABEL: @a_sum_that_is_used_twice_stays(
// CHECK: core.add %
// CHECK: core.relu %
func.func @a_sum_that_is_used_twice_stays(%x: tensor<4xf32>, %y: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %a = core.add %x, %y : tensor<4xf32>
  // expected-remark @+1 {{also used without the activation}}
  %b = core.relu %a : tensor<4xf32>
  return %a, %b : tensor<4xf32>, tensor<4xf32>
}
