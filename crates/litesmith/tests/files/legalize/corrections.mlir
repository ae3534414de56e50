// Kernels that differ from their core ops are corrected, where the difference can arise.
// RUN: opt --pass legalize

// CHECK-LABEL: @nan_passes_a_maximum(
// CHECK: core.not_equal %
// CHECK: core.select %
// CHECK-NOT: core.select %
func.func @nan_passes_a_maximum(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %z = core.maximum %x, %y : tensor<4xf32>
  return %z : tensor<4xf32>
}

// CHECK-LABEL: @nan_passes_a_broadcast_maximum(
// CHECK-COUNT-2: core.select %
func.func @nan_passes_a_broadcast_maximum(%x: tensor<2x1xf32>, %y: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %z = core.maximum %x, %y : tensor<2x4xf32>
  return %z : tensor<2x4xf32>
}

// CHECK-LABEL: @a_constant_bound_only_goes_first(
// CHECK: core.minimum %{{[0-9]+}}, %arg0
// CHECK-NOT: core.select %
func.func @a_constant_bound_only_goes_first(%x: tensor<4xf32>) -> tensor<4xf32> {
  %bound = core.const dense<2.0> : tensor<f32>
  %z = core.minimum %x, %bound : tensor<4xf32>
  return %z : tensor<4xf32>
}

// CHECK-LABEL: @nan_passes_a_reduction(
// CHECK: core.reduce {{.*}}kind = any
// CHECK: core.select %
func.func @nan_passes_a_reduction(%x: tensor<2x4xf32>) -> tensor<2xf32> {
  %axes = core.const dense<[1]> : tensor<1xi32>
  %z = core.reduce %x, %axes {kind = max} : tensor<2xf32>
  return %z : tensor<2xf32>
}

// CHECK-LABEL: @nan_is_the_extreme(
// CHECK: core.not_equal %
// CHECK-COUNT-2: core.arg_reduce %
func.func @nan_is_the_extreme(%x: tensor<2x4xf32>) -> tensor<2xi32> {
  %axis = core.const dense<1> : tensor<i32>
  %z = core.arg_reduce %x, %axis {kind = min} : tensor<2xi32>
  return %z : tensor<2xi32>
}

// CHECK-LABEL: @activations_are_not_guarded(
// CHECK-NOT: core.select %
// CHECK: return
func.func @activations_are_not_guarded(%x: tensor<2x4xf32>, %w: tensor<3x4xf32>) -> tensor<2xf32> {
  %axes = core.const dense<[1]> : tensor<1xi32>
  %a = core.dense %x, %w : tensor<2x3xf32>
  %b = core.exp %a : tensor<2x3xf32>
  %z = core.reduce %b, %axes {kind = max} : tensor<2xf32>
  return %z : tensor<2xf32>
}

// CHECK-LABEL: @integers_hold_no_nan(
// CHECK-NOT: core.select %
// CHECK: return
func.func @integers_hold_no_nan(%x: tensor<4xi32>, %y: tensor<4xi32>) -> tensor<4xf32> {
  %a = core.cast %x {to = f32} : tensor<4xf32>
  %b = core.cast %y {to = f32} : tensor<4xf32>
  %z = core.maximum %a, %b : tensor<4xf32>
  return %z : tensor<4xf32>
}

// CHECK-LABEL: @a_root_may_make_one(
// CHECK: core.log %
// CHECK: core.less %
// CHECK: core.select %
func.func @a_root_may_make_one(%x: tensor<4xi32>) -> tensor<4xf32> {
  %a = core.cast %x {to = f32} : tensor<4xf32>
  %b = core.sqrt %a : tensor<4xf32>
  %z = core.log %b : tensor<4xf32>
  return %z : tensor<4xf32>
}

// CHECK-LABEL: @the_inverse_root_of_zero(
// CHECK: core.equal %
// CHECK: core.select %
func.func @the_inverse_root_of_zero(%x: tensor<4xf32>) -> tensor<4xf32> {
  %z = core.rsqrt %x : tensor<4xf32>
  return %z : tensor<4xf32>
}

// CHECK-LABEL: @an_epsilon_keeps_it_from_zero(
// CHECK-NOT: core.select %
// CHECK: return
func.func @an_epsilon_keeps_it_from_zero(%x: tensor<4xf32>) -> tensor<4xf32> {
  %epsilon = core.const dense<1.0e-5> : tensor<f32>
  %a = core.add %x, %epsilon : tensor<4xf32>
  %z = core.rsqrt %a : tensor<4xf32>
  return %z : tensor<4xf32>
}

// CHECK-LABEL: @a_float_quotient_is_rounded_first(
// CHECK: core.div %
// CHECK: core.floor %
func.func @a_float_quotient_is_rounded_first(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %z = core.floor_div %x, %y : tensor<4xf32>
  return %z : tensor<4xf32>
}

// CHECK-LABEL: @a_range_multiplies(
// CHECK: core.range {{.*}}xi32>
// CHECK: core.mul %
func.func @a_range_multiplies(%x: tensor<i1>) -> tensor<?xf32> {
  %start = core.const dense<0.0> : tensor<f32>
  %step = core.const dense<0.25> : tensor<f32>
  %limit = core.cast %x {to = f32} : tensor<f32>
  %z = core.range %start, %limit, %step : tensor<?xf32>
  return %z : tensor<?xf32>
}

// CHECK-LABEL: @a_range_of_whole_numbers_does_not_drift(
// CHECK: core.range {{.*}}xf32>
// CHECK-NOT: core.mul %
func.func @a_range_of_whole_numbers_does_not_drift(%x: tensor<i1>) -> tensor<?xf32> {
  %start = core.const dense<0.0> : tensor<f32>
  %step = core.const dense<2.0> : tensor<f32>
  %limit = core.cast %x {to = f32} : tensor<f32>
  %z = core.range %start, %limit, %step : tensor<?xf32>
  return %z : tensor<?xf32>
}

// CHECK-LABEL: @a_negative_beta_scales_first(
// CHECK: core.mul %
// CHECK: core.softmax %
func.func @a_negative_beta_scales_first(%x: tensor<4xf32>) -> tensor<4xf32> {
  %z = core.softmax %x {beta = -2.0} : tensor<4xf32>
  return %z : tensor<4xf32>
}

// CHECK-LABEL: @an_axis_that_goes_has_a_step_of_one(
// CHECK: core.const dense<1>
// CHECK: core.strided_slice %
func.func @an_axis_that_goes_has_a_step_of_one(%x: tensor<4xf32>) -> tensor<f32> {
  %at = core.const dense<[2]> : tensor<1xi32>
  %step = core.const dense<[-1]> : tensor<1xi32>
  %z = core.strided_slice %x, %at, %at, %step {shrink_mask = 1} : tensor<f32>
  return %z : tensor<f32>
}

// CHECK-LABEL: @an_end_of_zero_leaves_nothing(
// CHECK-NOT: core.strided_slice {{.*}}: tensor<?xf32>
// CHECK: return
func.func @an_end_of_zero_leaves_nothing(%x: tensor<?xf32>) -> tensor<?xf32> {
  %begin = core.const dense<[-2]> : tensor<1xi32>
  %end = core.const dense<[0]> : tensor<1xi32>
  %step = core.const dense<[1]> : tensor<1xi32>
  %z = core.strided_slice %x, %begin, %end, %step : tensor<?xf32>
  return %z : tensor<?xf32>
}

// CHECK-LABEL: @rows_of_one_are_transformed_as_two(
// CHECK: core.rfft2d {{.*}}tensor<4x2xcomplex<f32>>
func.func @rows_of_one_are_transformed_as_two(%x: tensor<4x3xf32>) -> tensor<4x1xcomplex<f32>> {
  %lengths = core.const dense<[4, 1]> : tensor<2xi32>
  %z = core.rfft2d %x, %lengths : tensor<4x1xcomplex<f32>>
  return %z : tensor<4x1xcomplex<f32>>
}

// CHECK-LABEL: @a_product_of_nothing_is_its_bias(
// CHECK-NOT: core.dense %
// CHECK: core.broadcast_to %
func.func @a_product_of_nothing_is_its_bias(%x: tensor<2x0xf32>, %w: tensor<3x0xf32>, %bias: tensor<3xf32>) -> tensor<2x3xf32> {
  %z = core.dense %x, %w, %bias : tensor<2x3xf32>
  return %z : tensor<2x3xf32>
}

// CHECK-LABEL: @what_was_found_is_split(
// CHECK: core.split %
func.func @what_was_found_is_split(%x: tensor<2x2xi1>) -> (tensor<?xi64>, tensor<?xi64>) {
  %found = core.where %x : tensor<?x2xi64>
  %rows, %columns = core.unpack %found {axis = 1, count = 2} : tensor<?xi64>, tensor<?xi64>
  return %rows, %columns : tensor<?xi64>, tensor<?xi64>
}

// CHECK-LABEL: @an_open_batch_is_unpacked(
// CHECK: core.unpack %
func.func @an_open_batch_is_unpacked(%x: tensor<?x2xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %a, %b = core.unpack %x {axis = 1, count = 2} : tensor<?xf32>, tensor<?xf32>
  return %a, %b : tensor<?xf32>, tensor<?xf32>
}

core.variable {name = "cache", initial = dense<1.0> : tensor<1xf32>, type = tensor<?xf32>}
// CHECK-LABEL: @a_growing_variable_holds_bits(
// CHECK: core.read_variable {name = "cache"} : tensor<?xi32>
// CHECK: core.bitcast {{.*}}to = f32
// CHECK: core.bitcast {{.*}}to = i32
// CHECK: core.assign_variable %
func.func @a_growing_variable_holds_bits(%x: tensor<2xf32>) -> tensor<?xf32> {
  %old = core.read_variable {name = "cache"} : tensor<?xf32>
  core.assign_variable %x {name = "cache"}
  %z = core.neg %old : tensor<?xf32>
  return %z : tensor<?xf32>
}

// CHECK-LABEL: @a_selection_of_open_rank_is_reshaped(
// CHECK: core.select %
// CHECK: core.reshape %
func.func @a_selection_of_open_rank_is_reshaped(%x: tensor<?xf32>) -> tensor<*xf32> {
  %y = core.squeeze %x : tensor<*xf32>
  %n = core.neg %y : tensor<*xf32>
  %c = core.less %y, %n : tensor<*xi1>
  %z = core.select %c, %y, %n : tensor<*xf32>
  return %z : tensor<*xf32>
}

// CHECK-LABEL: @a_selection_of_known_rank_stays(
// CHECK-NOT: core.reshape
func.func @a_selection_of_known_rank_stays(%c: tensor<?xi1>, %x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {
  %z = core.select %c, %x, %y : tensor<?xf32>
  return %z : tensor<?xf32>
}
