// Transposes cancel across the ops that work in any layout.
// RUN: opt --pass optimize

// CHECK-LABEL: @a_channels_first_network(
// CHECK: core.transpose %
// CHECK-NOT: core.transpose %
// CHECK: core.conv %
// CHECK-NOT: core.transpose %
// CHECK: core.pad %
// CHECK-NOT: core.transpose %
// CHECK: core.conv %
// CHECK-NOT: core.transpose %
// CHECK: core.add %
// CHECK-NOT: core.transpose %
// CHECK: core.concat %
// CHECK-NOT: core.transpose %
// CHECK: core.reduce %
// CHECK-NOT: core.transpose %
// CHECK: core.dense %
// CHECK-NOT: core.transpose %
func.func @a_channels_first_network(%x: tensor<?x2x4x4xf32>) -> tensor<?x2xf32> {
  %i1 = core.const dense<[0, 2, 3, 1]> : tensor<4xi32>
  %w1 = core.const dense<[[[[0.5, -1.0]]], [[[0.5, 2.0]]]]> : tensor<2x1x1x2xf32>
  %i2 = core.const dense<[0, 3, 1, 2]> : tensor<4xi32>
  %w2 = core.const dense<[[[3.0]], [[2.0]]]> : tensor<2x1x1xf32>
  %i3 = core.const dense<[[0, 0], [0, 0], [1, 0], [1, 0]]> : tensor<4x2xi32>
  %w3 = core.const dense<[[[[0.5, 3.0], [2.0, 3.0]], [[3.0, 2.0], [-1.0, -1.0]]], [[[1.0, 3.0], [2.0, -2.0]], [[0.5, -2.0], [0.5, -1.0]]]]> : tensor<2x2x2x2xf32>
  %i4 = core.const dense<[2, 3]> : tensor<2xi32>
  %w4 = core.const dense<[[-2.0, -0.5], [1.0, -2.0], [-1.0, -2.0], [-2.0, 0.5]]> : tensor<4x2xf32>
  %a = core.transpose %x, %i1 : tensor<?x4x4x2xf32>
  %b = core.conv %a, %w1 {strides = [1, 1], dilations = [1, 1], padding = valid} : tensor<?x4x4x2xf32>
  %c = core.transpose %b, %i2 : tensor<?x2x4x4xf32>
  %d = core.mul %c, %w2 : tensor<?x2x4x4xf32>
  %e = core.relu %d : tensor<?x2x4x4xf32>
  %f = core.pad %e, %i3 : tensor<?x2x5x5xf32>
  %g = core.transpose %f, %i1 : tensor<?x5x5x2xf32>
  %h = core.conv %g, %w3 {strides = [1, 1], dilations = [1, 1], padding = valid} : tensor<?x4x4x2xf32>
  %i = core.transpose %h, %i2 : tensor<?x2x4x4xf32>
  %j = core.add %i, %e : tensor<?x2x4x4xf32>
  %k = core.concat %j, %e {axis = 1} : tensor<?x4x4x4xf32>
  %l = core.reduce %k, %i4 {kind = mean} : tensor<?x4xf32>
  %m = core.matmul %l, %w4 : tensor<?x2xf32>
  return %m : tensor<?x2xf32>
}

// CHECK-LABEL: @squeeze_and_excite(
// CHECK-NOT: core.transpose %
// CHECK: core.reduce %
// CHECK-NOT: core.transpose %
// CHECK-NOT: core.reshape %
// CHECK: core.mul %
// CHECK-NOT: core.transpose %
func.func @squeeze_and_excite(%x: tensor<?x3x3x2xf32>) -> tensor<?x3x3x2xf32> {
  %i1 = core.const dense<[0, 3, 1, 2]> : tensor<4xi32>
  %i2 = core.const dense<[2, 3]> : tensor<2xi32>
  %i3 = core.const dense<[0, 2, 3, 1]> : tensor<4xi32>
  %w1 = core.const dense<[[[[0.5, -1.0]]], [[[0.5, 2.0]]]]> : tensor<2x1x1x2xf32>
  %a = core.transpose %x, %i1 : tensor<?x2x3x3xf32>
  %m = core.reduce %a, %i2 {kind = mean, keep_dims = true} : tensor<?x2x1x1xf32>
  %b = core.transpose %m, %i3 : tensor<?x1x1x2xf32>
  %c = core.conv %b, %w1 {strides = [1, 1], dilations = [1, 1], padding = valid} : tensor<?x1x1x2xf32>
  %d = core.transpose %c, %i1 : tensor<?x2x1x1xf32>
  %g = core.logistic %d : tensor<?x2x1x1xf32>
  %e = core.mul %a, %g : tensor<?x2x3x3xf32>
  %f = core.transpose %e, %i3 : tensor<?x3x3x2xf32>
  return %f : tensor<?x3x3x2xf32>
}

// CHECK-LABEL: @a_constant_minus_a_transpose(
// CHECK-NOT: core.transpose %
// CHECK: core.sub %{{[0-9]+}}, %arg0
// CHECK-NOT: core.transpose %
func.func @a_constant_minus_a_transpose(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %i1 = core.const dense<[1, 0]> : tensor<2xi32>
  %w1 = core.const dense<[1.0, 2.0]> : tensor<2xf32>
  %a = core.transpose %x, %i1 : tensor<3x2xf32>
  %b = core.sub %w1, %a : tensor<3x2xf32>
  %c = core.transpose %b, %i1 : tensor<2x3xf32>
  return %c : tensor<2x3xf32>
}

// CHECK-LABEL: @slices_and_splits(
// CHECK-NOT: core.transpose %
// CHECK: core.split %
// CHECK-NOT: core.transpose %
// CHECK: core.strided_slice %
// CHECK-NOT: core.transpose %
func.func @slices_and_splits(%x: tensor<2x4x3xf32>) -> tensor<2x2xf32> {
  %i1 = core.const dense<[1, 2, 0]> : tensor<3xi32>
  %i2 = core.const dense<0> : tensor<i32>
  %i3 = core.const dense<[0, 1, 0]> : tensor<3xi32>
  %i4 = core.const dense<[0, 2, 0]> : tensor<3xi32>
  %i5 = core.const dense<[1, 1, -1]> : tensor<3xi32>
  %i6 = core.const dense<[1, 0]> : tensor<2xi32>
  %a = core.transpose %x, %i1 : tensor<4x3x2xf32>
  %b, %c = core.split %a, %i2 {count = 2} : tensor<2x3x2xf32>, tensor<2x3x2xf32>
  %d = core.mul %b, %c : tensor<2x3x2xf32>
  %e = core.strided_slice %d, %i3, %i4, %i5 {begin_mask = 5, end_mask = 5, shrink_mask = 2} : tensor<2x2xf32>
  %f = core.transpose %e, %i6 : tensor<2x2xf32>
  return %f : tensor<2x2xf32>
}

// CHECK-LABEL: @an_operand_of_lower_rank(
// CHECK-NOT: core.transpose %
// CHECK: core.reshape %
// CHECK: core.add %
// CHECK-NOT: core.transpose %
func.func @an_operand_of_lower_rank(%x: tensor<2x3xf32>, %y: tensor<2xf32>) -> tensor<2x3xf32> {
  %i1 = core.const dense<[1, 0]> : tensor<2xi32>
  %a = core.transpose %x, %i1 : tensor<3x2xf32>
  %b = core.add %a, %y : tensor<3x2xf32>
  %c = core.transpose %b, %i1 : tensor<2x3xf32>
  return %c : tensor<2x3xf32>
}

// CHECK-LABEL: @quantized_values(
// CHECK-NOT: core.transpose %
// CHECK: core.quantize %
// CHECK-NOT: core.transpose %
func.func @quantized_values(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %i1 = core.const dense<[1, 0]> : tensor<2xi32>
  %a = core.transpose %x, %i1 : tensor<3x2xf32>
  %b = core.quantize %a : tensor<3x2x!quant.uniform<i8:f32,0.5>>
  %c = core.dequantize %b : tensor<3x2xf32>
  %d = core.transpose %c, %i1 : tensor<2x3xf32>
  return %d : tensor<2x3xf32>
}

// CHECK-LABEL: @scales_by_axis_stay(
// CHECK: core.transpose %
// CHECK: core.quantize %
// CHECK: core.transpose %
func.func @scales_by_axis_stay(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %i1 = core.const dense<[1, 0]> : tensor<2xi32>
  %a = core.transpose %x, %i1 : tensor<3x2xf32>
  %b = core.quantize %a : tensor<3x2x!quant.uniform<i8:f32:1,{0.5,0.25}>>
  %c = core.dequantize %b : tensor<3x2xf32>
  %d = core.transpose %c, %i1 : tensor<2x3xf32>
  return %d : tensor<2x3xf32>
}

// CHECK-LABEL: @the_smaller_side_is_transposed(
// CHECK: core.reduce %
// CHECK: core.transpose %
func.func @the_smaller_side_is_transposed(%x: tensor<8x8x2xf32>) -> tensor<8x8xf32> {
  %i1 = core.const dense<[1, 0, 2]> : tensor<3xi32>
  %i2 = core.const dense<[2]> : tensor<1xi32>
  %a = core.transpose %x, %i1 : tensor<8x8x2xf32>
  %b = core.reduce %a, %i2 {kind = max} : tensor<8x8xf32>
  return %b : tensor<8x8xf32>
}

// CHECK-LABEL: @a_turn_that_adds_transposes_is_not_made(
// CHECK: core.transpose %
// CHECK: core.add %
// CHECK: core.mul %
// CHECK-NOT: core.transpose %
func.func @a_turn_that_adds_transposes_is_not_made(%x: tensor<2x3xf32>, %y: tensor<3x2xf32>, %z: tensor<3x2xf32>)
    -> tensor<3x2xf32> {
  %i1 = core.const dense<[1, 0]> : tensor<2xi32>
  %a = core.transpose %x, %i1 : tensor<3x2xf32>
  %b = core.add %a, %y : tensor<3x2xf32>
  %c = core.mul %b, %z : tensor<3x2xf32>
  return %c : tensor<3x2xf32>
}

// CHECK-LABEL: @a_shared_large_constant_is_not_turned(
// CHECK: core.transpose %
// CHECK: core.mul %
// CHECK: core.transpose %
func.func @a_shared_large_constant_is_not_turned(%x: tensor<100x200xf32>, %y: tensor<200x100xf32>)
    -> (tensor<100x200xf32>, tensor<200x200xf32>) {
  %c1 = core.const dense<1.0> : tensor<100x100xf32>
  %c2 = core.const dense<2.0> : tensor<100x100xf32>
  %i1 = core.const dense<[1, 0]> : tensor<2xi32>
  %w = core.concat %c1, %c2 {axis = 0} : tensor<200x100xf32>
  %a = core.transpose %x, %i1 : tensor<200x100xf32>
  %b = core.mul %a, %w : tensor<200x100xf32>
  %c = core.transpose %b, %i1 : tensor<100x200xf32>
  %d = core.matmul %y, %w {transpose_b = true} : tensor<200x200xf32>
  return %c, %d : tensor<100x200xf32>, tensor<200x200xf32>
}
