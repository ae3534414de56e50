// Slicing, joining and padding.
// RUN: opt --pass simplify --explain

// CHECK-LABEL: @slices_that_take_everything(
// CHECK-NEXT: return %arg0
func.func @slices_that_take_everything(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %i1 = core.const dense<[0, 0]> : tensor<2xi32>
  %i2 = core.const dense<[-1, 3]> : tensor<2xi32>
  %i3 = core.const dense<[0, 9]> : tensor<2xi32>
  %i4 = core.const dense<[1, 1]> : tensor<2xi32>
  %i5 = core.const dense<[0, 1, 2]> : tensor<3xi32>
  %a = core.slice %x, %i1, %i2 : tensor<?x3xf32>
  %b = core.strided_slice %a, %i1, %i3, %i4 {end_mask = 1} : tensor<?x3xf32>
  %c = core.gather %b, %i5 {axis = 1} : tensor<?x3xf32>
  return %c : tensor<?x3xf32>
}

// CHECK-LABEL: @a_reversing_slice_stays(
// CHECK: core.strided_slice %
func.func @a_reversing_slice_stays(%x: tensor<3xf32>) -> tensor<3xf32> {
  %i1 = core.const dense<[0]> : tensor<1xi32>
  %i2 = core.const dense<[-1]> : tensor<1xi32>
  %a = core.strided_slice %x, %i1, %i1, %i2 {begin_mask = 1, end_mask = 1} : tensor<3xf32>
  return %a : tensor<3xf32>
}

// CHECK-LABEL: @a_shuffling_gather_stays(
// CHECK: core.gather %
func.func @a_shuffling_gather_stays(%x: tensor<3xf32>) -> tensor<3xf32> {
  %i1 = core.const dense<[0, 2, 1]> : tensor<3xi32>
  %a = core.gather %x, %i1 : tensor<3xf32>
  return %a : tensor<3xf32>
}

// CHECK-LABEL: @a_slice_of_one_part(
// CHECK-NEXT: return %arg1
func.func @a_slice_of_one_part(%x: tensor<2x3xf32>, %y: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %i1 = core.const dense<[0, 3]> : tensor<2xi32>
  %i2 = core.const dense<[2, 2]> : tensor<2xi32>
  %a = core.concat %x, %y {axis = 1} : tensor<2x5xf32>
  %b = core.slice %a, %i1, %i2 : tensor<2x2xf32>
  return %b : tensor<2x2xf32>
}

// CHECK-LABEL: @a_slice_across_two_parts_stays(
// CHECK: core.concat %
// CHECK: core.slice %
func.func @a_slice_across_two_parts_stays(%x: tensor<2x3xf32>, %y: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %i1 = core.const dense<[0, 2]> : tensor<2xi32>
  %i2 = core.const dense<[2, 2]> : tensor<2xi32>
  %a = core.concat %x, %y {axis = 1} : tensor<2x5xf32>
  %b = core.slice %a, %i1, %i2 : tensor<2x2xf32>
  return %b : tensor<2x2xf32>
}

// CHECK-LABEL: @a_slice_that_removes_padding(
// CHECK-NEXT: return %arg0
func.func @a_slice_that_removes_padding(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %i1 = core.const dense<[[0, 0], [1, 2]]> : tensor<2x2xi32>
  %i2 = core.const dense<[0, 1]> : tensor<2xi32>
  %i3 = core.const dense<[2, 3]> : tensor<2xi32>
  %a = core.pad %x, %i1 : tensor<2x6xf32>
  %b = core.slice %a, %i2, %i3 : tensor<2x3xf32>
  return %b : tensor<2x3xf32>
}

// CHECK-LABEL: @a_slice_into_padding_stays(
// CHECK: core.pad %
// CHECK: core.slice %
func.func @a_slice_into_padding_stays(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %i1 = core.const dense<[[0, 0], [1, 2]]> : tensor<2x2xi32>
  %i2 = core.const dense<[0, 0]> : tensor<2xi32>
  %i3 = core.const dense<[2, 3]> : tensor<2xi32>
  %a = core.pad %x, %i1 : tensor<2x6xf32>
  %b = core.slice %a, %i2, %i3 : tensor<2x3xf32>
  return %b : tensor<2x3xf32>
}

// CHECK-LABEL: @a_slice_of_a_slice(
// CHECK-NOT: core.slice %
// CHECK: core.strided_slice %
// CHECK-NOT: core.slice %
func.func @a_slice_of_a_slice(%x: tensor<8xf32>) -> tensor<2xf32> {
  %i1 = core.const dense<[2]> : tensor<1xi32>
  %i2 = core.const dense<[5]> : tensor<1xi32>
  %i3 = core.const dense<[1]> : tensor<1xi32>
  %a = core.slice %x, %i1, %i2 : tensor<5xf32>
  %b = core.slice %a, %i3, %i1 : tensor<2xf32>
  return %b : tensor<2xf32>
}

// CHECK-LABEL: @an_entry_of_a_stack(
// CHECK-NEXT: return %arg1
func.func @an_entry_of_a_stack(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %i1 = core.const dense<1> : tensor<i32>
  %a = core.pack %x, %y {axis = 0} : tensor<2x3xf32>
  %b = core.gather %a, %i1 : tensor<3xf32>
  return %b : tensor<3xf32>
}

// CHECK-LABEL: @a_cut_across_a_stack_stays(
// CHECK: core.pack %
// CHECK: core.gather %
func.func @a_cut_across_a_stack_stays(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<2xf32> {
  %i1 = core.const dense<1> : tensor<i32>
  %a = core.pack %x, %y {axis = 0} : tensor<2x3xf32>
  %b = core.gather %a, %i1 {axis = 1} : tensor<2xf32>
  return %b : tensor<2xf32>
}

// CHECK-LABEL: @a_stack_of_one(
// CHECK-NOT: core.pack %
// CHECK: core.reshape %
func.func @a_stack_of_one(%x: tensor<3xf32>) -> tensor<1x3xf32> {
  %a = core.pack %x {axis = 0} : tensor<1x3xf32>
  return %a : tensor<1x3xf32>
}

// CHECK-LABEL: @nested_and_empty_parts(
// CHECK: core.concat %arg0, %arg1, %arg0 {
func.func @nested_and_empty_parts(%x: tensor<2xf32>, %y: tensor<3xf32>, %z: tensor<0xf32>) -> tensor<7xf32> {
  %a = core.concat %x, %y {axis = 0} : tensor<5xf32>
  %b = core.concat %a, %z, %x {axis = 0} : tensor<7xf32>
  return %b : tensor<7xf32>
}

// CHECK-LABEL: @too_many_parts_stay_nested(
// CHECK: core.concat %
// CHECK: core.concat %
func.func @too_many_parts_stay_nested(%x: tensor<1xf32>) -> tensor<6xf32> {
  %a = core.concat %x, %x, %x {axis = 0} : tensor<3xf32>
  %b = core.concat %a, %x, %x, %x {axis = 0} : tensor<6xf32>
  return %b : tensor<6xf32>
}

// CHECK-LABEL: @split_and_joined(
// CHECK-NEXT: return %arg0
func.func @split_and_joined(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %i1 = core.const dense<1> : tensor<i32>
  %a, %b = core.split %x, %i1 {count = 2} : tensor<?x2xf32>, tensor<?x2xf32>
  %c = core.concat %a, %b {axis = 1} : tensor<?x4xf32>
  return %c : tensor<?x4xf32>
}

// CHECK-LABEL: @joined_in_another_order(
// CHECK: core.split %
// CHECK: core.concat %
func.func @joined_in_another_order(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %i1 = core.const dense<1> : tensor<i32>
  %a, %b = core.split %x, %i1 {count = 2} : tensor<?x2xf32>, tensor<?x2xf32>
  %c = core.concat %b, %a {axis = 1} : tensor<?x4xf32>
  return %c : tensor<?x4xf32>
}

// CHECK-LABEL: @stacked_along_another_axis(
// CHECK: core.unpack %
// CHECK: core.pack %
func.func @stacked_along_another_axis(%x: tensor<2x2xf32>) -> tensor<2x2xf32> {
  %a, %b = core.unpack %x {axis = 0, count = 2} : tensor<2xf32>, tensor<2xf32>
  %c = core.pack %a, %b {axis = 1} : tensor<2x2xf32>
  return %c : tensor<2x2xf32>
}

// CHECK-LABEL: @stacked_and_unstacked(
// CHECK-NEXT: return %arg1
func.func @stacked_and_unstacked(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %a = core.pack %x, %y {axis = 1} : tensor<3x2xf32>
  %b, %c = core.unpack %a {axis = 1, count = 2} : tensor<3xf32>, tensor<3xf32>
  return %c : tensor<3xf32>
}

// CHECK-LABEL: @split_elsewhere_than_joined(
// CHECK: core.concat %
// CHECK: core.split %
func.func @split_elsewhere_than_joined(%x: tensor<1xf32>, %y: tensor<3xf32>) -> tensor<2xf32> {
  %i1 = core.const dense<0> : tensor<i32>
  %a = core.concat %x, %y {axis = 0} : tensor<4xf32>
  %b, %c = core.split %a, %i1 {count = 2} : tensor<2xf32>, tensor<2xf32>
  return %c : tensor<2xf32>
}

// CHECK-LABEL: @moves_that_move_nothing(
// CHECK-NEXT: return %arg0
func.func @moves_that_move_nothing(%x: tensor<1x2x2x1xf32>) -> tensor<1x2x2x1xf32> {
  %c1 = core.const dense<0> : tensor<4x2xi32>
  %i1 = core.const dense<[0, 3]> : tensor<2xi32>
  %i2 = core.const dense<[2, 2]> : tensor<2xi32>
  %a = core.pad %x, %c1 : tensor<1x2x2x1xf32>
  %b = core.reverse %a, %i1 : tensor<1x2x2x1xf32>
  %c = core.resize %b, %i2 {method = bilinear} : tensor<1x2x2x1xf32>
  return %c : tensor<1x2x2x1xf32>
}

// CHECK-LABEL: @an_update_of_everything(
// CHECK-NEXT: return %arg1
func.func @an_update_of_everything(%x: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
  %i1 = core.const dense<[0]> : tensor<1xi32>
  %a = core.dynamic_update_slice %x, %y, %i1 : tensor<2xf32>
  return %a : tensor<2xf32>
}

// CHECK-LABEL: @a_real_reversal_stays(
// CHECK: core.reverse %
func.func @a_real_reversal_stays(%x: tensor<2xf32>) -> tensor<2xf32> {
  %i1 = core.const dense<[0]> : tensor<1xi32>
  %a = core.reverse %x, %i1 : tensor<2xf32>
  return %a : tensor<2xf32>
}

// CHECK-LABEL: @pads_merge(
// CHECK: [1, 3]
// CHECK: core.pad %
// CHECK-NOT: core.pad %
func.func @pads_merge(%x: tensor<2xf32>) -> tensor<6xf32> {
  %i1 = core.const dense<[[1, 1]]> : tensor<1x2xi32>
  %i2 = core.const dense<[[0, 2]]> : tensor<1x2xi32>
  %a = core.pad %x, %i1 : tensor<4xf32>
  %b = core.pad %a, %i2 : tensor<6xf32>
  return %b : tensor<6xf32>
}

// CHECK-LABEL: @pads_of_two_values_stay(
// CHECK: core.pad %
// CHECK: core.pad %
func.func @pads_of_two_values_stay(%x: tensor<2xf32>) -> tensor<6xf32> {
  %i1 = core.const dense<[[1, 1]]> : tensor<1x2xi32>
  %i2 = core.const dense<[[0, 2]]> : tensor<1x2xi32>
  %c1 = core.const dense<1.0> : tensor<f32>
  %a = core.pad %x, %i1 : tensor<4xf32>
  // expected-remark @+1 {{different values}}
  %b = core.pad %a, %i2, %c1 : tensor<6xf32>
  return %b : tensor<6xf32>
}
