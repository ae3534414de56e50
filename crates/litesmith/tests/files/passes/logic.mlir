// Casts, comparisons, selections and dropout.
// RUN: opt --pass simplify --explain

// CHECK-LABEL: @a_detour_through_a_wider_type(
// CHECK-NEXT: return %arg0
func.func @a_detour_through_a_wider_type(%x: tensor<4xi32>) -> tensor<4xi32> {
  %a = core.cast %x {to = i64} : tensor<4xi64>
  %b = core.cast %a {to = i32} : tensor<4xi32>
  return %b : tensor<4xi32>
}

// CHECK-LABEL: @a_detour_through_a_narrower_type_stays(
// CHECK: core.cast %
// CHECK: core.cast %
func.func @a_detour_through_a_narrower_type_stays(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = core.cast %x {to = i32} : tensor<4xi32>
  // expected-remark @+1 {{does not hold every value}}
  %b = core.cast %a {to = f32} : tensor<4xf32>
  return %b : tensor<4xf32>
}

// CHECK-LABEL: @a_float_does_not_wrap(
// CHECK: core.cast %
// CHECK: core.cast %
func.func @a_float_does_not_wrap(%x: tensor<4xi16>) -> tensor<4xi8> {
  %a = core.cast %x {to = f32} : tensor<4xf32>
  // expected-remark @+1 {{a float does not}}
  %b = core.cast %a {to = i8} : tensor<4xi8>
  return %b : tensor<4xi8>
}

// CHECK-LABEL: @narrow_indices(
// CHECK-NOT: core.cast %
// CHECK: core.gather %
func.func @narrow_indices(%x: tensor<12xf32>, %i: tensor<2xi32>) -> tensor<2xf32> {
  %a = core.cast %i {to = i64} : tensor<2xi64>
  %b = core.gather %x, %a : tensor<2xf32>
  return %b : tensor<2xf32>
}

// CHECK-LABEL: @a_flag_that_is_compared(
// CHECK-NEXT: return %arg0
func.func @a_flag_that_is_compared(%x: tensor<4xi1>) -> tensor<4xi1> {
  %c1 = core.const dense<0.0> : tensor<f32>
  %a = core.cast %x {to = f32} : tensor<4xf32>
  %b = core.not_equal %a, %c1 : tensor<4xi1>
  return %b : tensor<4xi1>
}

// CHECK-LABEL: @a_negated_comparison_of_integers(
// CHECK: core.greater_equal %
// CHECK-NOT: core.not %
func.func @a_negated_comparison_of_integers(%x: tensor<4xi32>, %y: tensor<4xi32>) -> tensor<4xi1> {
  %a = core.less %x, %y : tensor<4xi1>
  %b = core.not %a : tensor<4xi1>
  return %b : tensor<4xi1>
}

// CHECK-LABEL: @a_negated_comparison_of_floats_stays(
// CHECK: core.less %
// CHECK: core.not %
func.func @a_negated_comparison_of_floats_stays(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xi1> {
  %a = core.less %x, %y : tensor<4xi1>
  // expected-remark @+1 {{NaN fails both}}
  %b = core.not %a : tensor<4xi1>
  return %b : tensor<4xi1>
}

// CHECK-LABEL: @a_decided_selection(
// CHECK-NEXT: return %arg1
func.func @a_decided_selection(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %false1 = core.const dense<false> : tensor<i1>
  %a = core.select %false1, %x, %y : tensor<4xf32>
  return %a : tensor<4xf32>
}

// CHECK-LABEL: @a_decided_selection_that_widens_stays(
// CHECK: core.select %
func.func @a_decided_selection_that_widens_stays(%x: tensor<4xf32>, %y: tensor<2x4xf32>) -> tensor<2x4xf32> {
  %true1 = core.const dense<true> : tensor<i1>
  // expected-remark @+1 {{another operand changes the shape}}
  %a = core.select %true1, %x, %y : tensor<2x4xf32>
  return %a : tensor<2x4xf32>
}

// CHECK-LABEL: @selections_on_one_condition(
// CHECK-NOT: core.not %
// CHECK: core.select %arg0, %arg1, %arg3
// CHECK-NOT: core.select %
func.func @selections_on_one_condition(%c: tensor<4xi1>, %x: tensor<4xf32>, %y: tensor<4xf32>, %z: tensor<4xf32>)
    -> tensor<4xf32> {
  %n = core.not %c : tensor<4xi1>
  %a = core.select %c, %x, %y : tensor<4xf32>
  %b = core.select %n, %z, %a : tensor<4xf32>
  return %b : tensor<4xf32>
}

// CHECK-LABEL: @dropout_at_rate_zero(
// CHECK-NEXT: return %arg0
func.func @dropout_at_rate_zero(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %c1 = core.const dense<0.0> : tensor<f32>
  %s = core.shape %x : tensor<2xi32>
  %r = core.random %s {distribution = uniform} : tensor<?x4xf32>
  %k = core.greater_equal %r, %c1 : tensor<?x4xi1>
  %a = core.select %k, %x, %c1 : tensor<?x4xf32>
  return %a : tensor<?x4xf32>
}

// CHECK-LABEL: @dropout_that_keeps_all(
// CHECK-NEXT: return %arg0
func.func @dropout_that_keeps_all(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %c1 = core.const dense<1.0> : tensor<f32>
  %s = core.shape %x : tensor<2xi32>
  %r = core.random %s {distribution = uniform} : tensor<?x4xf32>
  %a = core.add %c1, %r : tensor<?x4xf32>
  %k = core.floor %a : tensor<?x4xf32>
  %b = core.mul %x, %k : tensor<?x4xf32>
  return %b : tensor<?x4xf32>
}

// CHECK-LABEL: @real_dropout_stays(
// CHECK: core.random %
func.func @real_dropout_stays(%x: tensor<4xf32>) -> tensor<4xf32> {
  %i1 = core.const dense<[4]> : tensor<1xi32>
  %c1 = core.const dense<0.5> : tensor<f32>
  %c2 = core.const dense<0.0> : tensor<f32>
  %r = core.random %i1 {distribution = uniform, seeds = [1, 2]} : tensor<4xf32>
  // expected-remark @+1 {{really drops something}}
  %k = core.greater_equal %r, %c1 : tensor<4xi1>
  %a = core.select %k, %x, %c2 : tensor<4xf32>
  return %a : tensor<4xf32>
}

// CHECK-LABEL: @a_normal_sample_may_be_negative(
// CHECK: core.random %
func.func @a_normal_sample_may_be_negative(%x: tensor<4xf32>) -> tensor<4xf32> {
  %i1 = core.const dense<[4]> : tensor<1xi32>
  %c1 = core.const dense<0.0> : tensor<f32>
  %r = core.random %i1 {distribution = normal, seeds = [1, 2]} : tensor<4xf32>
  %k = core.greater_equal %r, %c1 : tensor<4xi1>
  %a = core.select %k, %x, %c1 : tensor<4xf32>
  return %a : tensor<4xf32>
}
