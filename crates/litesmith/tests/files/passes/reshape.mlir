// Chains of reshapes and transposes.
// RUN: opt --pass simplify

// CHECK-LABEL: @there_and_back(
// CHECK-NEXT: return %arg0
func.func @there_and_back(%x: tensor<?x6xf32>) -> tensor<?x6xf32> {
  %i1 = core.const dense<[-1, 2, 3]> : tensor<3xi32>
  %i2 = core.const dense<1> : tensor<i32>
  %i3 = core.const dense<[-1, 6]> : tensor<2xi32>
  %a = core.reshape %x, %i1 : tensor<?x2x3xf32>
  %b = core.expand_dims %a, %i2 : tensor<?x1x2x3xf32>
  %c = core.reshape %b, %i3 : tensor<?x6xf32>
  return %c : tensor<?x6xf32>
}

// CHECK-LABEL: @one_open_size_needs_no_arithmetic(
// CHECK-NOT: core.shape %
// CHECK: dense<[-1, 6]>
// CHECK: core.reshape %
func.func @one_open_size_needs_no_arithmetic(%x: tensor<?x2x3xf32>) -> tensor<?x6xf32> {
  %i1 = core.const dense<[0]> : tensor<1xi32>
  %i2 = core.const dense<[1]> : tensor<1xi32>
  %i3 = core.const dense<[6]> : tensor<1xi32>
  %s = core.shape %x : tensor<3xi32>
  %n = core.slice %s, %i1, %i2 : tensor<1xi32>
  %t = core.concat %n, %i3 {axis = 0} : tensor<2xi32>
  %a = core.reshape %x, %t : tensor<?x6xf32>
  return %a : tensor<?x6xf32>
}

// CHECK-LABEL: @an_empty_tensor_cannot_tell_the_open_size(
// CHECK: core.shape %
// CHECK: core.reshape %
func.func @an_empty_tensor_cannot_tell_the_open_size(%x: tensor<?x0x3xf32>) -> tensor<?x3x0xf32> {
  %i1 = core.const dense<[0]> : tensor<1xi32>
  %i2 = core.const dense<[1]> : tensor<1xi32>
  %i3 = core.const dense<[3, 0]> : tensor<2xi32>
  %s = core.shape %x : tensor<3xi32>
  %n = core.slice %s, %i1, %i2 : tensor<1xi32>
  %t = core.concat %n, %i3 {axis = 0} : tensor<3xi32>
  %a = core.reshape %x, %t : tensor<?x3x0xf32>
  return %a : tensor<?x3x0xf32>
}

// CHECK-LABEL: @two_open_sizes_keep_the_last_shape(
// CHECK: core.concat %
// CHECK: core.reshape %
// CHECK-NOT: core.reshape %
func.func @two_open_sizes_keep_the_last_shape(%x: tensor<?x?x6xf32>) -> tensor<?x?x2x3xf32> {
  %i1 = core.const dense<[0]> : tensor<1xi32>
  %i2 = core.const dense<[2]> : tensor<1xi32>
  %i3 = core.const dense<[2, 3]> : tensor<2xi32>
  %i4 = core.const dense<[-1, 3]> : tensor<2xi32>
  %s = core.shape %x : tensor<3xi32>
  %n = core.slice %s, %i1, %i2 : tensor<2xi32>
  %t = core.concat %n, %i3 {axis = 0} : tensor<4xi32>
  %a = core.reshape %x, %i4 : tensor<?x3xf32>
  %b = core.reshape %a, %t : tensor<?x?x2x3xf32>
  return %b : tensor<?x?x2x3xf32>
}

// CHECK-LABEL: @unit_axes_need_no_arithmetic(
// CHECK-NOT: core.shape %
// CHECK: core.expand_dims %
// CHECK: core.expand_dims %
// CHECK-NOT: core.reshape %
func.func @unit_axes_need_no_arithmetic(%x: tensor<?x?xf32>) -> tensor<?x?x1x1xf32> {
  %i1 = core.const dense<[1, 1]> : tensor<2xi32>
  %s = core.shape %x : tensor<2xi32>
  %t = core.concat %s, %i1 {axis = 0} : tensor<4xi32>
  %a = core.reshape %x, %t : tensor<?x?x1x1xf32>
  return %a : tensor<?x?x1x1xf32>
}

// CHECK-LABEL: @transposes_cancel(
// CHECK-NEXT: return %arg0
func.func @transposes_cancel(%x: tensor<?x3x4xf32>) -> tensor<?x3x4xf32> {
  %i1 = core.const dense<[1, 2, 0]> : tensor<3xi32>
  %i2 = core.const dense<[2, 0, 1]> : tensor<3xi32>
  %a = core.transpose %x, %i1 : tensor<3x4x?xf32>
  %b = core.transpose %a, %i2 : tensor<?x3x4xf32>
  return %b : tensor<?x3x4xf32>
}

// CHECK-LABEL: @transposes_merge(
// CHECK: dense<[2, 0, 1]>
// CHECK: core.transpose %
// CHECK-NOT: core.transpose %
func.func @transposes_merge(%x: tensor<2x3x4xf32>) -> tensor<4x2x3xf32> {
  %i1 = core.const dense<[1, 2, 0]> : tensor<3xi32>
  %a = core.transpose %x, %i1 : tensor<3x4x2xf32>
  %b = core.transpose %a, %i1 : tensor<4x2x3xf32>
  return %b : tensor<4x2x3xf32>
}

// CHECK-LABEL: @quantized_transposes_cancel(
// CHECK-NEXT: return %arg0
func.func @quantized_transposes_cancel(%x: tensor<2x3x!quant.uniform<i8:f32,0.5>>)
    -> tensor<2x3x!quant.uniform<i8:f32,0.5>> {
  %i1 = core.const dense<[1, 0]> : tensor<2xi32>
  %a = core.transpose %x, %i1 : tensor<3x2x!quant.uniform<i8:f32,0.5>>
  %b = core.transpose %a, %i1 : tensor<2x3x!quant.uniform<i8:f32,0.5>>
  return %b : tensor<2x3x!quant.uniform<i8:f32,0.5>>
}

// CHECK-LABEL: @moving_a_unit_axis_is_a_reshape(
// CHECK-NOT: core.transpose %
// CHECK: core.reshape %
func.func @moving_a_unit_axis_is_a_reshape(%x: tensor<?x1x4xf32>) -> tensor<?x4x1xf32> {
  %i1 = core.const dense<[0, 2, 1]> : tensor<3xi32>
  %a = core.transpose %x, %i1 : tensor<?x4x1xf32>
  return %a : tensor<?x4x1xf32>
}

// CHECK-LABEL: @transposes_cancel_across_a_reshape(
// CHECK-NOT: core.transpose %
// CHECK: core.reshape %
// CHECK-NOT: core.transpose %
func.func @transposes_cancel_across_a_reshape(%x: tensor<?x2x3x4xf32>) -> tensor<?x6x4xf32> {
  %i1 = core.const dense<[0, 3, 1, 2]> : tensor<4xi32>
  %i2 = core.const dense<[-1, 4, 6]> : tensor<3xi32>
  %i3 = core.const dense<[0, 2, 1]> : tensor<3xi32>
  %a = core.transpose %x, %i1 : tensor<?x4x2x3xf32>
  %b = core.reshape %a, %i2 : tensor<?x4x6xf32>
  %c = core.transpose %b, %i3 : tensor<?x6x4xf32>
  return %c : tensor<?x6x4xf32>
}

// CHECK-LABEL: @a_channel_shuffle_is_one_transpose(
// CHECK: core.transpose %
// CHECK-NOT: core.transpose %
func.func @a_channel_shuffle_is_one_transpose(%x: tensor<2x3x6xf32>) -> tensor<2x3x3x2xf32> {
  %i1 = core.const dense<[2, 0, 1]> : tensor<3xi32>
  %i2 = core.const dense<[2, 3, 2, 3]> : tensor<4xi32>
  %i3 = core.const dense<[2, 3, 1, 0]> : tensor<4xi32>
  %a = core.transpose %x, %i1 : tensor<6x2x3xf32>
  %b = core.reshape %a, %i2 : tensor<2x3x2x3xf32>
  %c = core.transpose %b, %i3 : tensor<2x3x3x2xf32>
  return %c : tensor<2x3x3x2xf32>
}

// CHECK-LABEL: @the_second_transpose_moves_up(
// CHECK: core.transpose %
// CHECK-NOT: core.transpose %
func.func @the_second_transpose_moves_up(%x: tensor<2x3x4xf32>) -> tensor<4x6xf32> {
  %i1 = core.const dense<[1, 0, 2]> : tensor<3xi32>
  %i2 = core.const dense<[6, 4]> : tensor<2xi32>
  %i3 = core.const dense<[1, 0]> : tensor<2xi32>
  %a = core.transpose %x, %i1 : tensor<3x2x4xf32>
  %b = core.reshape %a, %i2 : tensor<6x4xf32>
  %c = core.transpose %b, %i3 : tensor<4x6xf32>
  return %c : tensor<4x6xf32>
}

// CHECK-LABEL: @a_reshape_that_mixes_axes_parts_transposes(
// CHECK: core.transpose %
// CHECK: core.reshape %
// CHECK: core.transpose %
func.func @a_reshape_that_mixes_axes_parts_transposes(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %i1 = core.const dense<[1, 0]> : tensor<2xi32>
  %i2 = core.const dense<[2, 3]> : tensor<2xi32>
  %a = core.transpose %x, %i1 : tensor<3x2xf32>
  %b = core.reshape %a, %i2 : tensor<2x3xf32>
  %c = core.transpose %b, %i1 : tensor<3x2xf32>
  return %c : tensor<3x2xf32>
}

// CHECK-LABEL: @reshapes_cancel_across_a_transpose(
// CHECK-NOT: core.reshape %
// CHECK: core.transpose %
// CHECK-NOT: core.reshape %
func.func @reshapes_cancel_across_a_transpose(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
  %i1 = core.const dense<[2, 1, 3]> : tensor<3xi32>
  %i2 = core.const dense<[2, 1, 0]> : tensor<3xi32>
  %i3 = core.const dense<[3, 2]> : tensor<2xi32>
  %a = core.reshape %x, %i1 : tensor<2x1x3xf32>
  %b = core.transpose %a, %i2 : tensor<3x1x2xf32>
  %c = core.reshape %b, %i3 : tensor<3x2xf32>
  return %c : tensor<3x2xf32>
}

// CHECK-LABEL: @reshapes_cancel_across_elementwise_ops(
// CHECK-NOT: core.reshape %
// CHECK: core.mul %
// CHECK: core.tanh %
// CHECK-NOT: core.reshape %
func.func @reshapes_cancel_across_elementwise_ops(%x: tensor<?x6xf32>) -> tensor<?x6xf32> {
  %i1 = core.const dense<[-1, 2, 3]> : tensor<3xi32>
  %w1 = core.const dense<[3.0, 0.5, 1.0]> : tensor<3xf32>
  %i2 = core.const dense<[-1, 6]> : tensor<2xi32>
  %a = core.reshape %x, %i1 : tensor<?x2x3xf32>
  %b = core.mul %a, %w1 : tensor<?x2x3xf32>
  %c = core.tanh %b : tensor<?x2x3xf32>
  %d = core.reshape %c, %i2 : tensor<?x6xf32>
  return %d : tensor<?x6xf32>
}

// CHECK-LABEL: @a_constant_along_an_open_period_parts_reshapes(
// CHECK: core.reshape %
// CHECK: core.mul %
// CHECK: core.reshape %
func.func @a_constant_along_an_open_period_parts_reshapes(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %i1 = core.const dense<[3, -1]> : tensor<2xi32>
  %w1 = core.const dense<[[-0.5], [-1.0], [3.0]]> : tensor<3x1xf32>
  %i2 = core.const dense<[-1, 3]> : tensor<2xi32>
  %a = core.reshape %x, %i1 : tensor<3x?xf32>
  %b = core.mul %a, %w1 : tensor<3x?xf32>
  %d = core.reshape %b, %i2 : tensor<?x3xf32>
  return %d : tensor<?x3xf32>
}

// CHECK-LABEL: @two_reshaped_operands(
// CHECK: core.add %
// CHECK: core.reshape %
// CHECK-NOT: core.reshape %
func.func @two_reshaped_operands(%x: tensor<6xf32>, %y: tensor<6xf32>) -> tensor<2x3xf32> {
  %i1 = core.const dense<[2, 3]> : tensor<2xi32>
  %a = core.reshape %x, %i1 : tensor<2x3xf32>
  %b = core.reshape %y, %i1 : tensor<2x3xf32>
  %c = core.add %a, %b : tensor<2x3xf32>
  return %c : tensor<2x3xf32>
}
