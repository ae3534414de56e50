// Dead code, decided branches, and what loops need not repeat.
// RUN: opt --pass control-flow
core.variable {name = "v", initial = dense<0.0> : tensor<f32>}

// CHECK-LABEL: @unused_ops_go(
// CHECK-NOT: core.exp %
// CHECK-NOT: core.read_variable
// CHECK: core.assign_variable %
func.func @unused_ops_go(%x: tensor<f32>) -> tensor<f32> {
  %a = core.exp %x : tensor<f32>
  %r = core.read_variable {name = "v"} : tensor<f32>
  core.assign_variable %x {name = "v"}
  return %x : tensor<f32>
}

// CHECK-LABEL: @an_unused_branch_result(
// CHECK-NOT: core.exp %
// CHECK-NOT: core.log %
// CHECK: core.tanh %
// CHECK-NOT: core.exp %
// CHECK-NOT: core.log %
func.func @an_unused_branch_result(%c: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {
  %a, %b = core.if %c ({
    %e = core.exp %x : tensor<f32>
    %t = core.tanh %x : tensor<f32>
    core.yield %e, %t
  }, {
    %l = core.log %x : tensor<f32>
    core.yield %l, %x
  }) : tensor<f32>, tensor<f32>
  return %b : tensor<f32>
}

// CHECK-LABEL: @a_branch_that_writes_stays(
// CHECK: core.if
// CHECK: core.assign_variable %
func.func @a_branch_that_writes_stays(%c: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {
  %c1 = core.const dense<1.0> : tensor<f32>
  %a = core.if %c ({
    core.assign_variable %x {name = "v"}
    core.yield %x
  }, {
    core.yield %c1
  }) : tensor<f32>
  return %x : tensor<f32>
}

// CHECK-LABEL: @a_decided_branch(
// CHECK-NOT: core.if
// CHECK-NOT: core.exp %
// CHECK: core.tanh %
func.func @a_decided_branch(%x: tensor<f32>) -> tensor<f32> {
  %false1 = core.const dense<false> : tensor<i1>
  %a = core.if %false1 ({
    %e = core.exp %x : tensor<f32>
    core.yield %e
  }, {
    %t = core.tanh %x : tensor<f32>
    core.yield %t
  }) : tensor<f32>
  return %a : tensor<f32>
}

// CHECK-LABEL: @branches_that_agree(
// CHECK-NEXT: return %arg1
func.func @branches_that_agree(%c: tensor<i1>, %x: tensor<f32>) -> tensor<f32> {
  %a = core.if %c ({
    core.yield %x
  }, {
    core.yield %x
  }) : tensor<f32>
  return %a : tensor<f32>
}

// CHECK-LABEL: @a_loop_value_that_only_feeds_itself(
// CHECK: core.while
// CHECK-NOT: core.tanh %
func.func @a_loop_value_that_only_feeds_itself(%x: tensor<f32>) -> tensor<i32> {
  %i1 = core.const dense<0> : tensor<i32>
  %i2 = core.const dense<3> : tensor<i32>
  %i3 = core.const dense<1> : tensor<i32>
  %n, %r = core.while %i1, %x ({
  ^bb0(%i: tensor<i32>, %u: tensor<f32>):
    %c = core.less %i, %i2 : tensor<i1>
    core.yield %c
  }, {
  ^bb0(%j: tensor<i32>, %v: tensor<f32>):
    %k = core.add %j, %i3 : tensor<i32>
    %t = core.tanh %v : tensor<f32>
    core.yield %k, %t
  }) : tensor<i32>, tensor<f32>
  return %n : tensor<i32>
}

// CHECK-LABEL: @an_invariant_leaves_the_loop(
// CHECK: core.exp %arg1
// CHECK: core.while
// CHECK-NOT: core.exp %
func.func @an_invariant_leaves_the_loop(%x: tensor<f32>, %y: tensor<f32>) -> tensor<f32> {
  %i1 = core.const dense<0> : tensor<i32>
  %i2 = core.const dense<3> : tensor<i32>
  %i3 = core.const dense<1> : tensor<i32>
  %n, %r, %s = core.while %i1, %x, %y ({
  ^bb0(%i: tensor<i32>, %a: tensor<f32>, %b: tensor<f32>):
    %c = core.less %i, %i2 : tensor<i1>
    core.yield %c
  }, {
  ^bb0(%j: tensor<i32>, %u: tensor<f32>, %v: tensor<f32>):
    %k = core.add %j, %i3 : tensor<i32>
    %e = core.exp %v : tensor<f32>
    %m = core.mul %u, %e : tensor<f32>
    core.yield %k, %m, %v
  }) : tensor<i32>, tensor<f32>, tensor<f32>
  return %r : tensor<f32>
}

// CHECK-LABEL: @what_may_fail_stays_in_a_loop_that_may_not_turn(
// CHECK: core.while
// CHECK: core.gather %
func.func @what_may_fail_stays_in_a_loop_that_may_not_turn(%x: tensor<2xf32>, %index: tensor<i32>) -> tensor<f32> {
  %i1 = core.const dense<0> : tensor<i32>
  %c1 = core.const dense<0.0> : tensor<f32>
  %i2 = core.const dense<1> : tensor<i32>
  %n, %r = core.while %i1, %c1 ({
  ^bb0(%i: tensor<i32>, %a: tensor<f32>):
    %c = core.less %i, %i1 : tensor<i1>
    core.yield %c
  }, {
  ^bb0(%j: tensor<i32>, %u: tensor<f32>):
    %k = core.add %j, %i2 : tensor<i32>
    %e = core.gather %x, %index : tensor<f32>
    %m = core.add %u, %e : tensor<f32>
    core.yield %k, %m
  }) : tensor<i32>, tensor<f32>
  return %r : tensor<f32>
}

// CHECK-LABEL: @a_read_stays_in_the_loop(
// CHECK: core.while
// CHECK: core.read_variable
func.func @a_read_stays_in_the_loop(%x: tensor<f32>) -> tensor<i32> {
  %i1 = core.const dense<0> : tensor<i32>
  %i2 = core.const dense<3> : tensor<i32>
  %i3 = core.const dense<1> : tensor<i32>
  %n = core.while %i1 ({
  ^bb0(%i: tensor<i32>):
    %c = core.less %i, %i2 : tensor<i1>
    core.yield %c
  }, {
  ^bb0(%j: tensor<i32>):
    %k = core.add %j, %i3 : tensor<i32>
    %r = core.read_variable {name = "v"} : tensor<f32>
    %m = core.add %r, %x : tensor<f32>
    core.assign_variable %m {name = "v"}
    core.yield %k
  }) : tensor<i32>
  return %n : tensor<i32>
}

// CHECK-LABEL: @two_counters_are_one(
// CHECK: core.add %
// CHECK-NOT: core.add %
func.func @two_counters_are_one() -> tensor<i32> {
  %i1 = core.const dense<0> : tensor<i32>
  %i2 = core.const dense<3> : tensor<i32>
  %i3 = core.const dense<1> : tensor<i32>
  %n, %m = core.while %i1, %i1 ({
  ^bb0(%i: tensor<i32>, %a: tensor<i32>):
    %c = core.less %i, %i2 : tensor<i1>
    core.yield %c
  }, {
  ^bb0(%j: tensor<i32>, %b: tensor<i32>):
    %k = core.add %j, %i3 : tensor<i32>
    %l = core.add %b, %i3 : tensor<i32>
    core.yield %k, %l
  }) : tensor<i32>, tensor<i32>
  return %m : tensor<i32>
}

// CHECK-LABEL: @counters_with_two_steps_stay(
// CHECK: core.add %
// CHECK: core.add %
func.func @counters_with_two_steps_stay() -> tensor<i32> {
  %i1 = core.const dense<0> : tensor<i32>
  %i2 = core.const dense<3> : tensor<i32>
  %i3 = core.const dense<1> : tensor<i32>
  %i4 = core.const dense<2> : tensor<i32>
  %n, %m = core.while %i1, %i1 ({
  ^bb0(%i: tensor<i32>, %a: tensor<i32>):
    %c = core.less %i, %i2 : tensor<i1>
    core.yield %c
  }, {
  ^bb0(%j: tensor<i32>, %b: tensor<i32>):
    %k = core.add %j, %i3 : tensor<i32>
    %l = core.add %b, %i4 : tensor<i32>
    core.yield %k, %l
  }) : tensor<i32>, tensor<i32>
  return %m : tensor<i32>
}
