// Matrix products become dense layers.
// RUN: opt --pass fuse --explain

// CHECK-LABEL: @constant_weights(
// CHECK: core.dense %
// CHECK-NOT: core.matmul %
func.func @constant_weights(%x: tensor<?x?x3xf32>) -> tensor<?x?x2xf32> {
  %w1 = core.const dense<[[-0.5, 1.0], [0.5, 1.0], [2.0, 3.0]]> : tensor<3x2xf32>
  %a = core.matmul %x, %w1 : tensor<?x?x2xf32>
  return %a : tensor<?x?x2xf32>
}

// CHECK-LABEL: @a_transposed_input(
// CHECK: core.transpose %
// CHECK: core.dense %
func.func @a_transposed_input(%x: tensor<3x4xf32>) -> tensor<4x2xf32> {
  %w1 = core.const dense<[[1.0, 2.0, 2.0], [0.5, -1.0, -0.5]]> : tensor<2x3xf32>
  %a = core.matmul %x, %w1 {transpose_a = true, transpose_b = true} : tensor<4x2xf32>
  return %a : tensor<4x2xf32>
}

// CHECK-LABEL: @weights_with_a_batch_stay(
// CHECK: core.matmul %
func.func @weights_with_a_batch_stay(%x: tensor<2x4x3xf32>) -> tensor<2x4x2xf32> {
  %w1 = core.const dense<[[[2.0, -1.0], [-2.0, -0.5], [0.5, 0.5]], [[1.0, 3.0], [-1.0, 2.0], [-1.0, 2.0]]]> : tensor<2x3x2xf32>
  // expected-remark @+1 {{the weights have a batch}}
  %a = core.matmul %x, %w1 : tensor<2x4x2xf32>
  return %a : tensor<2x4x2xf32>
}

// CHECK-LABEL: @weights_that_raise_the_rank_stay(
// CHECK: core.matmul %
func.func @weights_that_raise_the_rank_stay(%x: tensor<4x3xf32>) -> tensor<1x4x2xf32> {
  %w1 = core.const dense<[[[-0.5, -2.0], [1.0, -1.0], [0.5, 2.0]]]> : tensor<1x3x2xf32>
  // expected-remark @+1 {{the weights have a batch}}
  %a = core.matmul %x, %w1 : tensor<1x4x2xf32>
  return %a : tensor<1x4x2xf32>
}

// CHECK-LABEL: @a_tied_embedding_is_stored_once(
// CHECK: [[W:%[0-9]+]] = core.const dense<0.25>
// CHECK: core.dense %arg0, [[W]]
// CHECK: core.gather [[W]]
func.func @a_tied_embedding_is_stored_once(%x: tensor<1x200xf32>) -> tensor<1x200xf32> {
  %w = core.const dense<0.25> : tensor<100x200xf32>
  %i = core.const dense<1> : tensor<i32>
  %a = core.matmul %x, %w {transpose_b = true} : tensor<1x100xf32>
  %n = core.arg_reduce %a, %i {kind = max} : tensor<1xi32>
  %b = core.gather %w, %n : tensor<1x200xf32>
  return %b : tensor<1x200xf32>
}

// CHECK-LABEL: @shared_weights_are_not_transposed(
// CHECK: core.matmul %
// CHECK: core.gather %
func.func @shared_weights_are_not_transposed(%x: tensor<1x100xf32>, %i: tensor<1xi32>)
    -> (tensor<1x200xf32>, tensor<1x200xf32>) {
  %w = core.const dense<0.25> : tensor<100x200xf32>
  // expected-remark @+1 {{would be stored twice}}
  %a = core.matmul %x, %w : tensor<1x200xf32>
  %b = core.gather %w, %i : tensor<1x200xf32>
  return %a, %b : tensor<1x200xf32>, tensor<1x200xf32>
}

// CHECK-LABEL: @weights_that_all_products_transpose(
// CHECK: core.dense %
// CHECK: core.dense %
// CHECK-NOT: core.matmul %
func.func @weights_that_all_products_transpose(%x: tensor<1x100xf32>, %y: tensor<1x100xf32>)
    -> (tensor<1x200xf32>, tensor<1x200xf32>) {
  %w = core.const dense<0.25> : tensor<100x200xf32>
  %a = core.matmul %x, %w : tensor<1x200xf32>
  %b = core.matmul %y, %w : tensor<1x200xf32>
  return %a, %b : tensor<1x200xf32>, tensor<1x200xf32>
}

// CHECK-LABEL: @dequantized_weights_keep_their_scales(
// CHECK: tensor<2x3x!quant.uniform<i8:f32:0,
// CHECK: core.dequantize %
// CHECK: core.dense %
func.func @dequantized_weights_keep_their_scales(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %q = core.const dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2x!quant.uniform<i8:f32:1, {0.5,0.25}>>
  %w = core.dequantize %q : tensor<3x2xf32>
  %a = core.matmul %x, %w : tensor<?x2xf32>
  return %a : tensor<?x2xf32>
}

// CHECK-LABEL: @scales_by_input_channel_stay(
// CHECK: core.matmul %
func.func @scales_by_input_channel_stay(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %q = core.const dense<[[1, 2], [3, 4]]> : tensor<2x2x!quant.uniform<i8:f32:0, {0.5,0.25}>>
  %w = core.dequantize %q : tensor<2x2xf32>
  // expected-remark @+1 {{a scale for each input channel}}
  %a = core.matmul %x, %w : tensor<?x2xf32>
  return %a : tensor<?x2xf32>
}

// CHECK-LABEL: @fake_quantized_weights(
// CHECK: core.fake_quant %
// CHECK: core.dense %
func.func @fake_quantized_weights(%x: tensor<?x3xf32>) -> tensor<?x2xf32> {
  %w1 = core.const dense<[[-0.5, 1.0], [0.5, 1.0], [2.0, 3.0]]> : tensor<3x2xf32>
  %c1 = core.const dense<-1.0> : tensor<f32>
  %c2 = core.const dense<1.0> : tensor<f32>
  %w = core.fake_quant %w1, %c1, %c2 : tensor<3x2xf32>
  %a = core.matmul %x, %w : tensor<?x2xf32>
  return %a : tensor<?x2xf32>
}

// CHECK-LABEL: @a_transposed_right_operand(
// CHECK-NOT: core.transpose %
// CHECK: core.matmul %
// CHECK-SAME: transpose_b = true
func.func @a_transposed_right_operand(%x: tensor<2x3x4xf32>, %y: tensor<2x3x4xf32>) -> tensor<2x3x3xf32> {
  %i1 = core.const dense<[0, 2, 1]> : tensor<3xi32>
  %t = core.transpose %y, %i1 : tensor<2x4x3xf32>
  %a = core.matmul %x, %t : tensor<2x3x3xf32>
  return %a : tensor<2x3x3xf32>
}

// CHECK-LABEL: @a_transposed_left_operand_stays(
// CHECK: core.transpose %
// CHECK: core.matmul %
func.func @a_transposed_left_operand_stays(%x: tensor<2x3x4xf32>, %y: tensor<2x3x4xf32>) -> tensor<2x4x4xf32> {
  %i1 = core.const dense<[0, 2, 1]> : tensor<3xi32>
  %t = core.transpose %y, %i1 : tensor<2x4x3xf32>
  %a = core.matmul %t, %x : tensor<2x4x4xf32>
  return %a : tensor<2x4x4xf32>
}

// CHECK-LABEL: @tensordot(
// CHECK-NOT: core.reshape %
// CHECK: core.dense %arg0
// CHECK-NOT: core.reshape %
func.func @tensordot(%x: tensor<?x?x3xf32>) -> tensor<?x?x2xf32> {
  %i1 = core.const dense<[0]> : tensor<1xi32>
  %i2 = core.const dense<[2]> : tensor<1xi32>
  %i3 = core.const dense<[-1, 3]> : tensor<2xi32>
  %w1 = core.const dense<[[-0.5, 1.0], [0.5, 1.0], [2.0, 3.0]]> : tensor<3x2xf32>
  %s = core.shape %x : tensor<3xi32>
  %n = core.slice %s, %i1, %i2 : tensor<2xi32>
  %t = core.concat %n, %i2 {axis = 0} : tensor<3xi32>
  %a = core.reshape %x, %i3 : tensor<?x3xf32>
  %b = core.matmul %a, %w1 : tensor<?x2xf32>
  %c = core.reshape %b, %t : tensor<?x?x2xf32>
  return %c : tensor<?x?x2xf32>
}

// CHECK-LABEL: @merged_heads(
// CHECK: core.reshape %
// CHECK: core.dense %
// CHECK-NOT: core.reshape %
func.func @merged_heads(%x: tensor<?x2x2x3xf32>) -> tensor<?x2x2xf32> {
  %i1 = core.const dense<[-1, 6]> : tensor<2xi32>
  %w1 = core.const dense<[[-2.0, 2.0, 0.5, 0.5, -0.5, -2.0], [-0.5, 0.5, -2.0, 3.0, 0.5, 1.0]]> : tensor<2x6xf32>
  %i2 = core.const dense<[-1, 2, 2]> : tensor<3xi32>
  %a = core.reshape %x, %i1 : tensor<?x6xf32>
  %b = core.dense %a, %w1 : tensor<?x2xf32>
  %c = core.reshape %b, %i2 : tensor<?x2x2xf32>
  return %c : tensor<?x2x2xf32>
}

// CHECK-LABEL: @a_flat_result_that_is_used_too_stays(
// CHECK: core.reshape %
// CHECK: core.dense %
// CHECK: core.reshape %
func.func @a_flat_result_that_is_used_too_stays(%x: tensor<2x2x3xf32>) -> (tensor<4x2xf32>, tensor<2x2x2xf32>) {
  %i1 = core.const dense<[4, 3]> : tensor<2xi32>
  %w1 = core.const dense<[[1.0, 2.0, 2.0], [0.5, -1.0, -0.5]]> : tensor<2x3xf32>
  %i2 = core.const dense<[2, 2, 2]> : tensor<3xi32>
  %a = core.reshape %x, %i1 : tensor<4x3xf32>
  %b = core.dense %a, %w1 : tensor<4x2xf32>
  // expected-remark @+1 {{the layer's result is used elsewhere}}
  %c = core.reshape %b, %i2 : tensor<2x2x2xf32>
  return %b, %c : tensor<4x2xf32>, tensor<2x2x2xf32>
}

// CHECK-LABEL: @a_transposed_picture_is_flattened(
// CHECK-NOT: core.transpose %
// CHECK: core.reshape %
// CHECK: core.dense %
func.func @a_transposed_picture_is_flattened(%x: tensor<?x2x2x3xf32>) -> tensor<?x1xf32> {
  %i1 = core.const dense<[0, 3, 1, 2]> : tensor<4xi32>
  %i2 = core.const dense<[-1, 12]> : tensor<2xi32>
  %w1 = core.const dense<[[3.0, -0.5, 3.0, 1.0, -1.0, -2.0, 2.0, -1.0, -2.0, 1.0, 1.0, 0.5]]> : tensor<1x12xf32>
  %a = core.transpose %x, %i1 : tensor<?x3x2x2xf32>
  %b = core.reshape %a, %i2 : tensor<?x12xf32>
  %c = core.dense %b, %w1 : tensor<?x1xf32>
  return %c : tensor<?x1xf32>
}

// CHECK-LABEL: @a_transpose_of_the_batch_stays(
// CHECK: core.transpose %
func.func @a_transpose_of_the_batch_stays(%x: tensor<2x2x3xf32>) -> tensor<2x1xf32> {
  %i1 = core.const dense<[1, 0, 2]> : tensor<3xi32>
  %i2 = core.const dense<[2, 6]> : tensor<2xi32>
  %w1 = core.const dense<[[0.5, 2.0, -0.5, -2.0, 2.0, -2.0]]> : tensor<1x6xf32>
  %a = core.transpose %x, %i1 : tensor<2x2x3xf32>
  %b = core.reshape %a, %i2 : tensor<2x6xf32>
  %c = core.dense %b, %w1 : tensor<2x1xf32>
  return %c : tensor<2x1xf32>
}
