// Activations that are spelled out in arithmetic.
// RUN: opt --pass idioms --explain

// CHECK-LABEL: @gelu_by_erf(
// CHECK-NOT: core.erf %
// CHECK: core.gelu %
// CHECK-NOT: core.mul %
func.func @gelu_by_erf(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %c1 = core.const dense<1.4142135> : tensor<f32>
  %c2 = core.const dense<1.0> : tensor<f32>
  %c3 = core.const dense<0.5> : tensor<f32>
  %a = core.div %x, %c1 : tensor<?x4xf32>
  %b = core.erf %a : tensor<?x4xf32>
  %c = core.add %b, %c2 : tensor<?x4xf32>
  %d = core.mul %x, %c : tensor<?x4xf32>
  %e = core.mul %d, %c3 : tensor<?x4xf32>
  return %e : tensor<?x4xf32>
}

// CHECK-LABEL: @gelu_by_erfc(
// CHECK-NOT: core.erfc %
// CHECK: core.gelu %
// CHECK-NOT: core.mul %
func.func @gelu_by_erfc(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %c1 = core.const dense<0.5> : tensor<f32>
  %c2 = core.const dense<0.70710677> : tensor<f32>
  %h = core.mul %c1, %x : tensor<?x4xf32>
  %a = core.neg %x : tensor<?x4xf32>
  %b = core.mul %a, %c2 : tensor<?x4xf32>
  %c = core.erfc %b : tensor<?x4xf32>
  %d = core.mul %h, %c : tensor<?x4xf32>
  return %d : tensor<?x4xf32>
}

// CHECK-LABEL: @gelu_by_tanh(
// CHECK-NOT: core.tanh %
// CHECK: core.gelu_tanh %
// CHECK-NOT: core.mul %
func.func @gelu_by_tanh(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %c1 = core.const dense<3.0> : tensor<f32>
  %c2 = core.const dense<0.044715> : tensor<f32>
  %c3 = core.const dense<0.7978846> : tensor<f32>
  %c4 = core.const dense<1.0> : tensor<f32>
  %c5 = core.const dense<0.5> : tensor<f32>
  %a = core.pow %x, %c1 : tensor<?x4xf32>
  %b = core.mul %a, %c2 : tensor<?x4xf32>
  %c = core.add %x, %b : tensor<?x4xf32>
  %d = core.mul %c, %c3 : tensor<?x4xf32>
  %t = core.tanh %d : tensor<?x4xf32>
  %e = core.add %t, %c4 : tensor<?x4xf32>
  %f = core.mul %c5, %e : tensor<?x4xf32>
  %g = core.mul %x, %f : tensor<?x4xf32>
  return %g : tensor<?x4xf32>
}

// CHECK-LABEL: @gelu_factored_and_multiplied_out(
// CHECK-NOT: core.tanh %
// CHECK: core.gelu_tanh %
// CHECK-NOT: core.add %
func.func @gelu_factored_and_multiplied_out(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %c1 = core.const dense<0.044715> : tensor<f32>
  %c2 = core.const dense<1.0> : tensor<f32>
  %c3 = core.const dense<0.7978846> : tensor<f32>
  %c4 = core.const dense<0.5> : tensor<f32>
  %a = core.mul %x, %x : tensor<?x4xf32>
  %b = core.mul %a, %c1 : tensor<?x4xf32>
  %c = core.add %b, %c2 : tensor<?x4xf32>
  %d = core.mul %x, %c3 : tensor<?x4xf32>
  %e = core.mul %d, %c : tensor<?x4xf32>
  %t = core.tanh %e : tensor<?x4xf32>
  %h = core.mul %x, %c4 : tensor<?x4xf32>
  %f = core.mul %h, %t : tensor<?x4xf32>
  %g = core.add %h, %f : tensor<?x4xf32>
  return %g : tensor<?x4xf32>
}

// CHECK-LABEL: @nearly_gelu_stays(
// CHECK: core.erf %
func.func @nearly_gelu_stays(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c1 = core.const dense<0.71> : tensor<f32>
  %c2 = core.const dense<1.0> : tensor<f32>
  %a = core.mul %x, %c1 : tensor<4xf32>
  %b = core.erf %a : tensor<4xf32>
  %c = core.add %b, %c2 : tensor<4xf32>
  // expected-remark @+1 {{the constants are not those}}
  %d = core.mul %x, %c : tensor<4xf32>
  return %d : tensor<4xf32>
}

// CHECK-LABEL: @the_gate_of_another_value_stays(
// CHECK: core.erf %
func.func @the_gate_of_another_value_stays(%x: tensor<4xf32>, %y: tensor<4xf32>) -> tensor<4xf32> {
  %c1 = core.const dense<0.70710677> : tensor<f32>
  %c2 = core.const dense<1.0> : tensor<f32>
  %a = core.mul %y, %c1 : tensor<4xf32>
  %b = core.erf %a : tensor<4xf32>
  %c = core.add %b, %c2 : tensor<4xf32>
  %d = core.mul %x, %c : tensor<4xf32>
  return %d : tensor<4xf32>
}

// CHECK-LABEL: @a_gate_that_is_used_twice_stays(
// CHECK: core.erf %
// CHECK-NOT: core.gelu %
func.func @a_gate_that_is_used_twice_stays(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %c1 = core.const dense<0.70710677> : tensor<f32>
  %c2 = core.const dense<1.0> : tensor<f32>
  %a = core.mul %x, %c1 : tensor<4xf32>
  %b = core.erf %a : tensor<4xf32>
  %c = core.add %b, %c2 : tensor<4xf32>
  // expected-remark @+1 {{the gate is used elsewhere}}
  %d = core.mul %x, %c : tensor<4xf32>
  return %b, %d : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @a_gelu_that_widens_stays(
// CHECK: core.erf %
func.func @a_gelu_that_widens_stays(%x: tensor<4xf32>) -> tensor<2x4xf32> {
  %c1 = core.const dense<0.70710677> : tensor<f32>
  %c2 = core.const dense<1.0> : tensor<2x4xf32>
  %a = core.mul %x, %c1 : tensor<4xf32>
  %b = core.erf %a : tensor<4xf32>
  %c = core.add %b, %c2 : tensor<2x4xf32>
  // expected-remark @+1 {{a constant changes the shape}}
  %d = core.mul %c, %x : tensor<2x4xf32>
  return %d : tensor<2x4xf32>
}

// CHECK-LABEL: @hard_swish(
// CHECK-NOT: core.relu6 %
// CHECK: core.hard_swish %
// CHECK-NOT: core.div %
func.func @hard_swish(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %c1 = core.const dense<3.0> : tensor<f32>
  %c2 = core.const dense<6.0> : tensor<f32>
  %a = core.add %x, %c1 : tensor<?x4xf32>
  %b = core.relu6 %a : tensor<?x4xf32>
  %c = core.mul %x, %b : tensor<?x4xf32>
  %d = core.div %c, %c2 : tensor<?x4xf32>
  return %d : tensor<?x4xf32>
}

// CHECK-LABEL: @hard_swish_with_a_fused_clamp(
// CHECK: core.hard_swish %
// CHECK-NOT: core.mul %
func.func @hard_swish_with_a_fused_clamp(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %c1 = core.const dense<3.0> : tensor<f32>
  %c2 = core.const dense<0.16666667> : tensor<f32>
  %a = core.add %x, %c1 {activation = relu6} : tensor<?x4xf32>
  %b = core.mul %a, %c2 : tensor<?x4xf32>
  %c = core.mul %x, %b : tensor<?x4xf32>
  return %c : tensor<?x4xf32>
}

// CHECK-LABEL: @hard_swish_by_hard_sigmoid(
// CHECK: core.hard_swish %
// CHECK-NOT: core.mul %
func.func @hard_swish_by_hard_sigmoid(%x: tensor<?x4xf32>) -> tensor<?x4xf32> {
  %c1 = core.const dense<6.0> : tensor<f32>
  %c2 = core.const dense<0.5> : tensor<f32>
  %c3 = core.const dense<1.0> : tensor<f32>
  %c4 = core.const dense<0.0> : tensor<f32>
  %a = core.div %x, %c1 : tensor<?x4xf32>
  %b = core.add %a, %c2 : tensor<?x4xf32>
  %c = core.minimum %b, %c3 : tensor<?x4xf32>
  %d = core.maximum %c, %c4 : tensor<?x4xf32>
  %e = core.mul %x, %d : tensor<?x4xf32>
  return %e : tensor<?x4xf32>
}

// CHECK-LABEL: @logistic(
// CHECK-NOT: core.exp %
// CHECK: core.logistic %arg0
func.func @logistic(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c1 = core.const dense<1.0> : tensor<f32>
  %a = core.neg %x : tensor<4xf32>
  %b = core.exp %a : tensor<4xf32>
  %c = core.add %c1, %b : tensor<4xf32>
  %d = core.div %c1, %c : tensor<4xf32>
  return %d : tensor<4xf32>
}

// CHECK-LABEL: @an_exponential_that_is_used_twice_stays(
// CHECK: core.exp %
// CHECK: core.div %
func.func @an_exponential_that_is_used_twice_stays(%x: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %c1 = core.const dense<1.0> : tensor<f32>
  %b = core.exp %x : tensor<4xf32>
  %c = core.add %c1, %b : tensor<4xf32>
  // expected-remark @+1 {{the exponential is used elsewhere}}
  %d = core.div %c1, %c : tensor<4xf32>
  return %b, %d : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @leaky_maximum(
// CHECK: core.leaky_relu %
// CHECK-NOT: core.maximum %
func.func @leaky_maximum(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c1 = core.const dense<0.2> : tensor<f32>
  %a = core.mul %x, %c1 : tensor<4xf32>
  %b = core.maximum %a, %x : tensor<4xf32>
  return %b : tensor<4xf32>
}

// CHECK-LABEL: @a_steep_maximum_stays(
// CHECK: core.maximum %
func.func @a_steep_maximum_stays(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c1 = core.const dense<2.0> : tensor<f32>
  %a = core.mul %x, %c1 : tensor<4xf32>
  // expected-remark @+1 {{applies to the positive side}}
  %b = core.maximum %a, %x : tensor<4xf32>
  return %b : tensor<4xf32>
}

// CHECK-LABEL: @a_slope_that_widens_stays(
// CHECK: core.maximum %
func.func @a_slope_that_widens_stays(%x: tensor<1xf32>) -> tensor<2xf32> {
  %c1 = core.const dense<[0.1, 0.2]> : tensor<2xf32>
  %a = core.mul %x, %c1 : tensor<2xf32>
  // expected-remark @+1 {{the slope changes the shape}}
  %b = core.maximum %a, %x : tensor<2xf32>
  return %b : tensor<2xf32>
}

// CHECK-LABEL: @prelu_as_keras_writes_it(
// CHECK-NOT: core.relu %
// CHECK: core.prelu %
// CHECK-NOT: core.add %
func.func @prelu_as_keras_writes_it(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c1 = core.const dense<[-0.1, -2.0]> : tensor<2xf32>
  %p = core.relu %x : tensor<?x2xf32>
  %a = core.neg %x : tensor<?x2xf32>
  %b = core.relu %a : tensor<?x2xf32>
  %c = core.mul %c1, %b : tensor<?x2xf32>
  %d = core.add %p, %c : tensor<?x2xf32>
  return %d : tensor<?x2xf32>
}

// CHECK-LABEL: @leaky_selection(
// CHECK: core.leaky_relu %
// CHECK-NOT: core.select %
func.func @leaky_selection(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c1 = core.const dense<0.0> : tensor<f32>
  %c2 = core.const dense<0.1> : tensor<f32>
  %c = core.greater_equal %x, %c1 : tensor<4xi1>
  %a = core.mul %x, %c2 : tensor<4xf32>
  %b = core.select %c, %x, %a : tensor<4xf32>
  return %b : tensor<4xf32>
}

// CHECK-LABEL: @a_selection_that_cleans_nan_stays(
// CHECK: core.select %
func.func @a_selection_that_cleans_nan_stays(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c1 = core.const dense<0.0> : tensor<f32>
  %c = core.greater %x, %c1 : tensor<4xi1>
  %b = core.select %c, %x, %c1 : tensor<4xf32>
  return %b : tensor<4xf32>
}

// CHECK-LABEL: @elu(
// CHECK: core.elu %
// CHECK-NOT: core.select %
func.func @elu(%x: tensor<4xf32>) -> tensor<4xf32> {
  %c1 = core.const dense<0.0> : tensor<f32>
  %c2 = core.const dense<1.0> : tensor<f32>
  %c = core.greater %x, %c1 : tensor<4xi1>
  %a = core.exp %x : tensor<4xf32>
  %b = core.sub %a, %c2 : tensor<4xf32>
  %d = core.select %c, %x, %b : tensor<4xf32>
  return %d : tensor<4xf32>
}
