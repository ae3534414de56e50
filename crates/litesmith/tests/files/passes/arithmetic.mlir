// Identities of arithmetic, and chains of constants and clamps.
// RUN: opt --pass simplify --explain

// CHECK-LABEL: @neutral_operands_go(
// CHECK-NEXT: return %arg0
func.func @neutral_operands_go(%x: tensor<?x3xf32>) -> tensor<?x3xf32> {
  %c1 = core.const dense<0.0> : tensor<f32>
  %c2 = core.const dense<1.0> : tensor<3xf32>
  %c3 = core.const dense<1.0> : tensor<f32>
  %c4 = core.const dense<0xFF800000> : tensor<f32>
  %a = core.add %c1, %x : tensor<?x3xf32>
  %b = core.mul %a, %c2 : tensor<?x3xf32>
  %c = core.sub %b, %c1 : tensor<?x3xf32>
  %d = core.div %c, %c3 : tensor<?x3xf32>
  %e = core.maximum %d, %c4 : tensor<?x3xf32>
  return %e : tensor<?x3xf32>
}

// CHECK-LABEL: @a_neutral_op_leaves_its_activation(
// CHECK-NOT: core.add %
// CHECK: core.relu %
func.func @a_neutral_op_leaves_its_activation(%x: tensor<3xf32>) -> tensor<3xf32> {
  %c1 = core.const dense<0.0> : tensor<f32>
  %a = core.add %x, %c1 {activation = relu} : tensor<3xf32>
  return %a : tensor<3xf32>
}

// CHECK-LABEL: @a_neutral_operand_that_widens_stays(
// CHECK: core.mul %
func.func @a_neutral_operand_that_widens_stays(%x: tensor<3xf32>) -> tensor<2x3xf32> {
  %c1 = core.const dense<1.0> : tensor<2x3xf32>
  // expected-remark @+1 {{the constant changes the shape}}
  %a = core.mul %x, %c1 : tensor<2x3xf32>
  return %a : tensor<2x3xf32>
}

// CHECK-LABEL: @zero_on_the_left_of_a_difference_is_not_neutral(
// CHECK: core.sub %
func.func @zero_on_the_left_of_a_difference_is_not_neutral(%x: tensor<3xf32>) -> tensor<3xf32> {
  %c1 = core.const dense<0.0> : tensor<f32>
  %a = core.sub %c1, %x : tensor<3xf32>
  return %a : tensor<3xf32>
}

// CHECK-LABEL: @a_float_floor_division_by_one_rounds(
// CHECK: core.floor_div %
func.func @a_float_floor_division_by_one_rounds(%x: tensor<3xf32>) -> tensor<3xf32> {
  %c1 = core.const dense<1.0> : tensor<f32>
  %a = core.floor_div %x, %c1 : tensor<3xf32>
  return %a : tensor<3xf32>
}

// CHECK-LABEL: @powers(
// CHECK: core.square %
// CHECK: core.sqrt %
// CHECK: core.rsqrt %
// CHECK-NOT: core.pow %
// CHECK-NOT: core.mul %
// CHECK-NOT: core.div %
func.func @powers(%x: tensor<3xf32>) -> tensor<3xf32> {
  %c1 = core.const dense<0.5> : tensor<f32>
  %c2 = core.const dense<1.0> : tensor<f32>
  %a = core.mul %x, %x : tensor<3xf32>
  %b = core.pow %a, %c1 : tensor<3xf32>
  %c = core.sqrt %b : tensor<3xf32>
  %d = core.div %c2, %c : tensor<3xf32>
  return %d : tensor<3xf32>
}

// CHECK-LABEL: @a_power_that_widens_stays(
// CHECK: core.pow %
func.func @a_power_that_widens_stays(%x: tensor<3xf32>) -> tensor<2x3xf32> {
  %c1 = core.const dense<2.0> : tensor<2x3xf32>
  // expected-remark @+1 {{the constant changes the shape}}
  %a = core.pow %x, %c1 : tensor<2x3xf32>
  return %a : tensor<2x3xf32>
}

// CHECK-LABEL: @repeated_unary_ops(
// CHECK-NOT: core.neg %
// CHECK: core.abs %
// CHECK-NOT: core.abs %
// CHECK-NOT: core.relu %
func.func @repeated_unary_ops(%x: tensor<3xf32>) -> tensor<3xf32> {
  %a = core.neg %x : tensor<3xf32>
  %b = core.neg %a : tensor<3xf32>
  %c = core.abs %b : tensor<3xf32>
  %d = core.abs %c : tensor<3xf32>
  %e = core.relu %d : tensor<3xf32>
  return %e : tensor<3xf32>
}

// CHECK-LABEL: @an_integer_square_may_be_negative(
// CHECK: core.square %
// CHECK: core.abs %
func.func @an_integer_square_may_be_negative(%x: tensor<3xi32>) -> tensor<3xi32> {
  %a = core.square %x : tensor<3xi32>
  %b = core.abs %a : tensor<3xi32>
  return %b : tensor<3xi32>
}

// CHECK-LABEL: @a_negated_operand(
// CHECK-NOT: core.neg %
// CHECK: core.sub %arg1, %arg0
func.func @a_negated_operand(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %a = core.neg %x : tensor<3xf32>
  %b = core.add %a, %y : tensor<3xf32>
  return %b : tensor<3xf32>
}

// CHECK-LABEL: @squared_difference(
// CHECK-NOT: core.sub %
// CHECK: core.squared_difference %
func.func @squared_difference(%x: tensor<3xf32>, %y: tensor<3xf32>) -> tensor<3xf32> {
  %a = core.sub %x, %y : tensor<3xf32>
  %b = core.square %a : tensor<3xf32>
  return %b : tensor<3xf32>
}

// CHECK-LABEL: @a_difference_that_is_used_twice_stays(
// CHECK: core.sub %
// CHECK: core.square %
func.func @a_difference_that_is_used_twice_stays(%x: tensor<3xf32>, %y: tensor<3xf32>)
    -> (tensor<3xf32>, tensor<3xf32>) {
  %a = core.sub %x, %y : tensor<3xf32>
  %b = core.square %a : tensor<3xf32>
  return %a, %b : tensor<3xf32>, tensor<3xf32>
}

// CHECK-LABEL: @a_difference_that_exists_is_squared(
// CHECK-NOT: core.squared_difference %
// CHECK: core.square %
func.func @a_difference_that_exists_is_squared(%x: tensor<3xf32>, %y: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %a = core.squared_difference %x, %y : tensor<3xf32>
  %b = core.sub %x, %y : tensor<3xf32>
  return %a, %b : tensor<3xf32>, tensor<3xf32>
}

// CHECK-LABEL: @an_outer_product_is_avoided(
// CHECK: core.mul %arg0, %arg1
// CHECK: core.mul %
func.func @an_outer_product_is_avoided(%x: tensor<2x3xf32>, %r: tensor<2x1xf32>) -> tensor<2x3xf32> {
  %w1 = core.const dense<[3.0, 0.5, 1.0]> : tensor<3xf32>
  %a = core.mul %r, %w1 : tensor<2x3xf32>
  %b = core.mul %x, %a : tensor<2x3xf32>
  return %b : tensor<2x3xf32>
}

// CHECK-LABEL: @a_small_product_comes_first(
// CHECK: core.mul %arg1
// CHECK: core.mul %arg0
func.func @a_small_product_comes_first(%x: tensor<2x3xf32>, %r: tensor<2x1xf32>) -> tensor<2x3xf32> {
  %c1 = core.const dense<2.0> : tensor<f32>
  %a = core.mul %r, %c1 : tensor<2x1xf32>
  %b = core.mul %x, %a : tensor<2x3xf32>
  return %b : tensor<2x3xf32>
}

// CHECK-LABEL: @a_chain_of_constants(
// CHECK: core.mul %
// CHECK-NOT: core.mul %
// CHECK: core.add %
// CHECK-NOT: core.mul %
// CHECK-NOT: core.div %
// CHECK-NOT: core.sub %
// CHECK-NOT: core.add %
func.func @a_chain_of_constants(%x: tensor<?x2xf32>) -> tensor<?x2xf32> {
  %c1 = core.const dense<[2.0, 3.0]> : tensor<2xf32>
  %c2 = core.const dense<1.0> : tensor<f32>
  %c3 = core.const dense<4.0> : tensor<f32>
  %c4 = core.const dense<[0.5, 1.5]> : tensor<2xf32>
  %a = core.mul %x, %c1 : tensor<?x2xf32>
  %b = core.sub %a, %c2 : tensor<?x2xf32>
  %c = core.div %b, %c3 : tensor<?x2xf32>
  %d = core.add %c, %c4 : tensor<?x2xf32>
  return %d : tensor<?x2xf32>
}

// CHECK-LABEL: @a_negation_joins_a_shift(
// CHECK-NOT: core.neg %
// CHECK: core.sub %
// CHECK-NOT: core.add %
func.func @a_negation_joins_a_shift(%x: tensor<2xf32>) -> tensor<2xf32> {
  %c1 = core.const dense<2.0> : tensor<f32>
  %a = core.neg %x : tensor<2xf32>
  %b = core.add %a, %c1 : tensor<2xf32>
  return %b : tensor<2xf32>
}

// CHECK-LABEL: @a_lone_division_stays_exact(
// CHECK: core.div %
func.func @a_lone_division_stays_exact(%x: tensor<2xf32>) -> tensor<2xf32> {
  %c1 = core.const dense<255.0> : tensor<f32>
  %a = core.div %x, %c1 : tensor<2xf32>
  return %a : tensor<2xf32>
}

// CHECK-LABEL: @constants_do_not_cross_an_activation(
// CHECK: core.mul %
// CHECK: core.mul %
func.func @constants_do_not_cross_an_activation(%x: tensor<2xf32>) -> tensor<2xf32> {
  %c1 = core.const dense<2.0> : tensor<f32>
  %c2 = core.const dense<-3.0> : tensor<f32>
  %a = core.mul %x, %c1 {activation = relu} : tensor<2xf32>
  // expected-remark @+1 {{an activation stands between}}
  %b = core.mul %a, %c2 : tensor<2xf32>
  return %b : tensor<2xf32>
}

// CHECK-LABEL: @rounding_by_a_large_shift_stays(
// CHECK: core.add %
// CHECK: core.sub %
func.func @rounding_by_a_large_shift_stays(%x: tensor<2xf32>) -> tensor<2xf32> {
  %c1 = core.const dense<12582912.0> : tensor<f32>
  %a = core.add %x, %c1 : tensor<2xf32>
  // expected-remark @+1 {{would lose digits}}
  %b = core.sub %a, %c1 : tensor<2xf32>
  return %b : tensor<2xf32>
}

// CHECK-LABEL: @an_infinite_constant_stays(
// CHECK: core.mul %
// CHECK: core.mul %
func.func @an_infinite_constant_stays(%x: tensor<2xf32>) -> tensor<2xf32> {
  %c1 = core.const dense<0.5> : tensor<f32>
  %c2 = core.const dense<0x7F800000> : tensor<f32>
  %a = core.mul %x, %c1 : tensor<2xf32>
  // expected-remark @+1 {{a constant is infinite}}
  %b = core.mul %a, %c2 : tensor<2xf32>
  return %b : tensor<2xf32>
}

// CHECK-LABEL: @constants_do_not_multiply_out(
// CHECK: core.mul %
// CHECK: core.mul %
func.func @constants_do_not_multiply_out(%x: tensor<20x20xf32>) -> tensor<20x20xf32> {
  %w1 = core.const dense<[[-0.5], [-1.0], [2.0], [1.0], [1.0], [1.0], [-2.0], [0.5], [-1.0], [2.0], [2.0], [0.5], [1.0], [-2.0], [1.0], [3.0], [2.0], [-0.5], [1.0], [-0.5]]> : tensor<20x1xf32>
  %w2 = core.const dense<[2.0, 3.0, -2.0, -2.0, -1.0, -2.0, 3.0, -1.0, -2.0, -2.0, -2.0, 3.0, 3.0, 1.0, 0.5, 0.5, -2.0, 3.0, 3.0, 2.0]> : tensor<20xf32>
  %a = core.mul %x, %w1 : tensor<20x20xf32>
  // expected-remark @+1 {{would be larger than the two}}
  %b = core.mul %a, %w2 : tensor<20x20xf32>
  return %b : tensor<20x20xf32>
}

// CHECK-LABEL: @constants_before_a_floor_stay(
// CHECK: core.mul %
// CHECK: core.div %
// CHECK: core.floor %
func.func @constants_before_a_floor_stay(%x: tensor<2xf32>) -> tensor<2xf32> {
  %c1 = core.const dense<3.0> : tensor<f32>
  %c2 = core.const dense<10.0> : tensor<f32>
  %a = core.mul %x, %c1 : tensor<2xf32>
  // expected-remark @+1 {{rounded or compared next}}
  %b = core.div %a, %c2 : tensor<2xf32>
  %c = core.floor %b : tensor<2xf32>
  return %c : tensor<2xf32>
}

// CHECK-LABEL: @integer_constants(
// CHECK: dense<7>
// CHECK: core.add %
// CHECK-NOT: core.add %
func.func @integer_constants(%x: tensor<2xi32>) -> tensor<2xi32> {
  %i1 = core.const dense<3> : tensor<i32>
  %i2 = core.const dense<4> : tensor<i32>
  %a = core.add %x, %i1 : tensor<2xi32>
  %b = core.add %i2, %a : tensor<2xi32>
  return %b : tensor<2xi32>
}

// CHECK-LABEL: @a_clamp_gets_its_name(
// CHECK-NOT: core.minimum %
// CHECK: core.relu6 %
// CHECK-NOT: core.maximum %
func.func @a_clamp_gets_its_name(%x: tensor<8xf32>) -> tensor<8xf32> {
  %c1 = core.const dense<6.0> : tensor<f32>
  %c2 = core.const dense<0.0> : tensor<f32>
  %a = core.minimum %x, %c1 : tensor<8xf32>
  %b = core.maximum %c2, %a : tensor<8xf32>
  return %b : tensor<8xf32>
}

// CHECK-LABEL: @a_wider_clamp_goes(
// CHECK: core.relu_0_to_1 %
// CHECK-NOT: core.minimum %
func.func @a_wider_clamp_goes(%x: tensor<8xf32>) -> tensor<8xf32> {
  %c1 = core.const dense<2.0> : tensor<f32>
  %a = core.relu_0_to_1 %x : tensor<8xf32>
  %b = core.minimum %a, %c1 : tensor<8xf32>
  return %b : tensor<8xf32>
}

// CHECK-LABEL: @a_clamp_of_other_bounds_stays(
// CHECK: core.relu %
// CHECK: core.minimum %
func.func @a_clamp_of_other_bounds_stays(%x: tensor<8xf32>) -> tensor<8xf32> {
  %c1 = core.const dense<0.0> : tensor<f32>
  %c2 = core.const dense<5.9> : tensor<f32>
  %a = core.maximum %x, %c1 : tensor<8xf32>
  %b = core.minimum %a, %c2 : tensor<8xf32>
  return %b : tensor<8xf32>
}

// CHECK-LABEL: @quantized_values_stay(
// CHECK: core.neg %
// CHECK: core.neg %
func.func @quantized_values_stay(%x: tensor<2x!quant.uniform<i8:f32,0.5>>) -> tensor<2x!quant.uniform<i8:f32,0.5>> {
  %a = core.neg %x : tensor<2x!quant.uniform<i8:f32,0.5>>
  %b = core.neg %a : tensor<2x!quant.uniform<i8:f32,0.5>>
  return %b : tensor<2x!quant.uniform<i8:f32,0.5>>
}
