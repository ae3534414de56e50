// Equal constants and ops, and variables whose value is at hand.
// RUN: opt --pass cse
core.variable {name = "v", initial = dense<0.0> : tensor<f32>}

// CHECK-LABEL: @equal_constants_and_ops(
// CHECK: core.const
// CHECK-NOT: core.const
// CHECK: core.add %
// CHECK-NOT: core.add %
func.func @equal_constants_and_ops(%x: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %v = core.const dense<[1.0, 2.0]> : tensor<2xf32>
  %w = core.const dense<[1.0, 2.0]> : tensor<2xf32>
  %a = core.add %x, %v : tensor<2xf32>
  %b = core.add %w, %x : tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: @a_difference_has_an_order(
// CHECK: core.sub %
// CHECK: core.sub %
func.func @a_difference_has_an_order(%x: tensor<2xf32>, %y: tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %a = core.sub %x, %y : tensor<2xf32>
  %b = core.sub %y, %x : tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: @two_scales_are_two_ops(
// CHECK: core.quantize %
// CHECK: core.quantize %
func.func @two_scales_are_two_ops(%x: tensor<2xf32>)
    -> (tensor<2x!quant.uniform<i8:f32,0.5>>, tensor<2x!quant.uniform<i8:f32,0.25>>) {
  %a = core.quantize %x : tensor<2x!quant.uniform<i8:f32,0.5>>
  %b = core.quantize %x : tensor<2x!quant.uniform<i8:f32,0.25>>
  return %a, %b : tensor<2x!quant.uniform<i8:f32,0.5>>, tensor<2x!quant.uniform<i8:f32,0.25>>
}

// CHECK-LABEL: @random_ops_stay_two(
// CHECK: core.random %
// CHECK: core.random %
func.func @random_ops_stay_two() -> (tensor<2xf32>, tensor<2xf32>) {
  %i1 = core.const dense<[2]> : tensor<1xi32>
  %a = core.random %i1 {distribution = uniform, seeds = [1, 2]} : tensor<2xf32>
  %b = core.random %i1 {distribution = uniform, seeds = [1, 2]} : tensor<2xf32>
  return %a, %b : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: @a_branch_sees_what_came_before(
// CHECK: core.exp %
// CHECK: core.if
// CHECK-NOT: core.exp %
func.func @a_branch_sees_what_came_before(%c: tensor<i1>, %x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %e = core.exp %x : tensor<f32>
  %a = core.if %c ({
    %f = core.exp %x : tensor<f32>
    core.yield %f
  }, {
    core.yield %x
  }) : tensor<f32>
  return %a, %e : tensor<f32>, tensor<f32>
}

// CHECK-LABEL: @nothing_sees_into_a_branch(
// CHECK: core.if
// CHECK: core.exp %
// CHECK: core.exp %
// CHECK: core.exp %
func.func @nothing_sees_into_a_branch(%c: tensor<i1>, %x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %a = core.if %c ({
    %f = core.exp %x : tensor<f32>
    core.yield %f
  }, {
    %g = core.exp %x : tensor<f32>
    core.yield %g
  }) : tensor<f32>
  %e = core.exp %x : tensor<f32>
  return %a, %e : tensor<f32>, tensor<f32>
}

// CHECK-LABEL: @a_read_after_a_write(
// CHECK-NOT: core.read_variable
// CHECK: core.assign_variable %arg1
// CHECK-NOT: core.assign_variable %
// CHECK: return %arg0
func.func @a_read_after_a_write(%x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {
  core.assign_variable %x {name = "v"}
  %r = core.read_variable {name = "v"} : tensor<f32>
  core.assign_variable %y {name = "v"}
  return %r : tensor<f32>
}

// CHECK-LABEL: @a_branch_may_write(
// CHECK: core.read_variable
// CHECK: core.if
// CHECK: core.read_variable
func.func @a_branch_may_write(%c: tensor<i1>, %x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %r = core.read_variable {name = "v"} : tensor<f32>
  %a = core.if %c ({
    core.assign_variable %x {name = "v"}
    core.yield %x
  }, {
    core.yield %x
  }) : tensor<f32>
  %s = core.read_variable {name = "v"} : tensor<f32>
  return %r, %s : tensor<f32>, tensor<f32>
}

// CHECK-LABEL: @a_branch_may_read(
// CHECK: core.assign_variable %
// CHECK: core.if
// CHECK: core.assign_variable %
func.func @a_branch_may_read(%c: tensor<i1>, %x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {
  core.assign_variable %x {name = "v"}
  %a = core.if %c ({
    %r = core.read_variable {name = "v"} : tensor<f32>
    core.yield %r
  }, {
    core.yield %y
  }) : tensor<f32>
  core.assign_variable %y {name = "v"}
  return %a : tensor<f32>
}
