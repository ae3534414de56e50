// Ops are computed in a type that their kernel takes.
// RUN: opt --pass legalize

// CHECK-LABEL: @narrow_integers_wrap_in_int32(
// CHECK-COUNT-2: core.cast {{.*}}to = i32
// CHECK: core.add {{.*}}xi32>
// CHECK: core.cast {{.*}}to = i8
func.func @narrow_integers_wrap_in_int32(%x: tensor<4xi8>, %y: tensor<4xi8>) -> tensor<4xi8> {
  %z = core.add %x, %y : tensor<4xi8>
  return %z : tensor<4xi8>
}

// CHECK-LABEL: @a_wrap_between_two_ops_is_kept(
// CHECK: core.mul %
// CHECK: core.cast {{.*}}to = ui8
// CHECK: core.cast {{.*}}to = i32
// CHECK: core.greater %
func.func @a_wrap_between_two_ops_is_kept(%x: tensor<4xui8>) -> tensor<4xi1> {
  %a = core.mul %x, %x : tensor<4xui8>
  %b = core.greater %a, %x : tensor<4xi1>
  return %b : tensor<4xi1>
}

// CHECK-LABEL: @integers_wrap_before_their_activation(
// CHECK: core.add {{.*}}xi32>
// CHECK: core.cast {{.*}}to = i8
// CHECK: core.maximum %
func.func @integers_wrap_before_their_activation(%x: tensor<4xi8>, %y: tensor<4xi8>) -> tensor<4xi8> {
  %z = core.add %x, %y {activation = relu} : tensor<4xi8>
  return %z : tensor<4xi8>
}

// CHECK-LABEL: @unsigned_sums_use_the_same_bits(
// CHECK-COUNT-2: core.bitcast {{.*}}to = i32
// CHECK: core.add %
// CHECK: core.bitcast {{.*}}to = ui32
func.func @unsigned_sums_use_the_same_bits(%x: tensor<4xui32>, %y: tensor<4xui32>) -> tensor<4xui32> {
  %z = core.add %x, %y : tensor<4xui32>
  return %z : tensor<4xui32>
}

// CHECK-LABEL: @unsigned_comparisons_need_the_true_values(
// CHECK-NOT: core.bitcast %
// CHECK-COUNT-2: core.cast {{.*}}to = i64
// CHECK: core.less %
func.func @unsigned_comparisons_need_the_true_values(%x: tensor<4xui32>, %y: tensor<4xui32>) -> tensor<4xi1> {
  %z = core.less %x, %y : tensor<4xi1>
  return %z : tensor<4xi1>
}

// CHECK-LABEL: @moves_stay_in_their_carrier(
// CHECK: core.pack {{.*}}xi8>
// CHECK-NOT: core.cast %
// CHECK: core.pack {{.*}}xi8>
// CHECK: core.cast {{.*}}to = i1
func.func @moves_stay_in_their_carrier(%x: tensor<2x3xi1>, %y: tensor<2x3xi1>) -> tensor<2x2x2x3xi1> {
  %a = core.pack %x, %y {axis = 0} : tensor<2x2x3xi1>
  %b = core.pack %a, %a {axis = 0} : tensor<2x2x2x3xi1>
  return %b : tensor<2x2x2x3xi1>
}

// CHECK-LABEL: @a_dtype_that_the_kernel_takes_stays(
// CHECK-NOT: core.cast %
// CHECK: core.maximum %
// CHECK-NOT: core.cast %
func.func @a_dtype_that_the_kernel_takes_stays(%x: tensor<4xi8>, %y: tensor<4xi8>) -> tensor<4xi8> {
  %z = core.maximum %x, %y : tensor<4xi8>
  return %z : tensor<4xi8>
}

// CHECK-LABEL: @an_empty_segment_holds_the_narrow_types_least(
// CHECK: core.segment_reduce %
// CHECK: core.maximum %
// CHECK: core.cast {{.*}}to = i8
func.func @an_empty_segment_holds_the_narrow_types_least(%x: tensor<2xi8>) -> tensor<2xi8> {
  %ids = core.const dense<[0, 0]> : tensor<2xi32>
  %n = core.const dense<2> : tensor<i32>
  %z = core.segment_reduce %x, %ids, %n {kind = max} : tensor<2xi8>
  return %z : tensor<2xi8>
}

// CHECK-LABEL: @booleans_add_by_logic(
// CHECK-NOT: core.cast %
// CHECK: core.or %
func.func @booleans_add_by_logic(%x: tensor<4xi1>, %y: tensor<4xi1>) -> tensor<4xi1> {
  %z = core.maximum %x, %y : tensor<4xi1>
  return %z : tensor<4xi1>
}

// CHECK-LABEL: @a_constant_end_saturates(
// CHECK: core.const dense<2147483647>
// CHECK: core.strided_slice %
func.func @a_constant_end_saturates(%x: tensor<?xf32>) -> tensor<?xf32> {
  %one = core.const dense<[1]> : tensor<1xi64>
  %end = core.const dense<[9223372036854775807]> : tensor<1xi64>
  %z = core.strided_slice %x, %one, %end, %one : tensor<?xf32>
  return %z : tensor<?xf32>
}

// CHECK-LABEL: @an_end_from_data_saturates(
// CHECK: core.minimum %
// CHECK: core.maximum %
// CHECK: core.cast {{.*}}to = i32
// CHECK: core.strided_slice %
func.func @an_end_from_data_saturates(%x: tensor<4xf32>, %end: tensor<1xi64>) -> tensor<?xf32> {
  %one = core.const dense<[1]> : tensor<1xi64>
  %z = core.strided_slice %x, %one, %end, %one : tensor<?xf32>
  return %z : tensor<?xf32>
}

// CHECK-LABEL: @gather_keeps_wide_indices(
// CHECK-NOT: core.cast %
// CHECK: core.gather %
func.func @gather_keeps_wide_indices(%x: tensor<4xf32>, %i: tensor<2xi64>) -> tensor<2xf32> {
  %z = core.gather %x, %i : tensor<2xf32>
  return %z : tensor<2xf32>
}

// CHECK-LABEL: @narrow_indices_come_from_int32(
// CHECK: core.arg_reduce {{.*}}<i32>
// CHECK: core.cast {{.*}}to = i16
func.func @narrow_indices_come_from_int32(%x: tensor<4xi32>) -> tensor<i16> {
  %axis = core.const dense<0> : tensor<i32>
  %z = core.arg_reduce %x, %axis {kind = max, index = i16} : tensor<i16>
  return %z : tensor<i16>
}

// CHECK-LABEL: @strings_move_by_position(
// CHECK: core.reshape %
// CHECK-NOT: core.transpose %
// CHECK: core.gather %
func.func @strings_move_by_position(%x: tensor<2x3x!tf_type.string>) -> tensor<3x2x!tf_type.string> {
  %order = core.const dense<[1, 0]> : tensor<2xi32>
  %z = core.transpose %x, %order : tensor<3x2x!tf_type.string>
  return %z : tensor<3x2x!tf_type.string>
}

// CHECK-LABEL: @strings_are_gathered_from_a_vector(
// CHECK: core.reshape %
// CHECK: core.gather {{.*}}xi32>
// CHECK: core.gather {{.*}}string
func.func @strings_are_gathered_from_a_vector(%x: tensor<2x3x!tf_type.string>, %i: tensor<2xi32>) -> tensor<2x3x!tf_type.string> {
  %z = core.gather %x, %i : tensor<2x3x!tf_type.string>
  return %z : tensor<2x3x!tf_type.string>
}
