// Shapes are computed once, from the first tensors that have their sizes.
// RUN: opt --pass shapes

// CHECK-LABEL: @a_shape_comes_from_the_input(
// CHECK: core.shape %arg0
// CHECK: core.concat %
// CHECK-NOT: core.shape %
// CHECK-NOT: core.pack %
// CHECK-NOT: core.concat %
func.func @a_shape_comes_from_the_input(%x: tensor<?x?x6xf32>) -> (tensor<?x?x2x3xf32>, tensor<?x?x2x3xf32>) {
  %i1 = core.const dense<2> : tensor<i32>
  %i2 = core.const dense<3> : tensor<i32>
  %i3 = core.const dense<[0, 1]> : tensor<2xi32>
  %i4 = core.const dense<[2, 3]> : tensor<2xi32>
  %a = core.exp %x : tensor<?x?x6xf32>
  %s = core.shape %a : tensor<3xi32>
  %n, %m, %k = core.unpack %s {axis = 0, count = 3} : tensor<i32>, tensor<i32>, tensor<i32>
  %t = core.pack %n, %m, %i1, %i2 {axis = 0} : tensor<4xi32>
  %b = core.reshape %a, %t : tensor<?x?x2x3xf32>
  %c = core.tanh %a : tensor<?x?x6xf32>
  %u = core.shape %c : tensor<3xi32>
  %v = core.gather %u, %i3 : tensor<2xi32>
  %w = core.concat %v, %i4 {axis = 0} : tensor<4xi32>
  %d = core.reshape %c, %w : tensor<?x?x2x3xf32>
  return %b, %d : tensor<?x?x2x3xf32>, tensor<?x?x2x3xf32>
}

// CHECK-LABEL: @equal_arithmetic_is_shared(
// CHECK: core.mul %
// CHECK-NOT: core.mul %
// CHECK-NOT: core.reduce %
func.func @equal_arithmetic_is_shared(%x: tensor<?x?xf32>) -> (tensor<i32>, tensor<i32>) {
  %i1 = core.const dense<0> : tensor<i32>
  %i2 = core.const dense<1> : tensor<i32>
  %i3 = core.const dense<[0]> : tensor<1xi32>
  %s = core.shape %x : tensor<2xi32>
  %n = core.gather %s, %i1 : tensor<i32>
  %m = core.gather %s, %i2 : tensor<i32>
  %a = core.mul %m, %n : tensor<i32>
  %b = core.reduce %s, %i3 {kind = product} : tensor<i32>
  return %a, %b : tensor<i32>, tensor<i32>
}

// CHECK-LABEL: @two_open_sizes_are_not_equal(
// CHECK: core.shape %arg0
// CHECK: core.shape %arg1
func.func @two_open_sizes_are_not_equal(%x: tensor<?xf32>, %y: tensor<?xf32>) -> (tensor<1xi32>, tensor<1xi32>) {
  %a = core.shape %x : tensor<1xi32>
  %b = core.shape %y : tensor<1xi32>
  return %a, %b : tensor<1xi32>, tensor<1xi32>
}

// CHECK-LABEL: @a_size_from_the_data_is_asked_for(
// CHECK: core.where %
// CHECK: core.shape %0
func.func @a_size_from_the_data_is_asked_for(%x: tensor<?xf32>) -> tensor<2xi32> {
  %a = core.where %x : tensor<?x1xi64>
  %b = core.shape %a : tensor<2xi32>
  return %b : tensor<2xi32>
}

// CHECK-LABEL: @a_size_that_changes_in_a_loop(
// CHECK: core.while
// CHECK: core.shape %arg{{[1-9]}}
func.func @a_size_that_changes_in_a_loop(%x: tensor<?xf32>) -> tensor<?xf32> {
  %i1 = core.const dense<0> : tensor<i32>
  %i2 = core.const dense<20> : tensor<i32>
  %r = core.while %x ({
  ^bb0(%v: tensor<?xf32>):
    %s = core.shape %v : tensor<1xi32>
    %n = core.gather %s, %i1 : tensor<i32>
    %c = core.less %n, %i2 : tensor<i1>
    core.yield %c
  }, {
  ^bb0(%u: tensor<?xf32>):
    %g = core.concat %u, %x {axis = 0} : tensor<?xf32>
    core.yield %g
  }) : tensor<?xf32>
  return %r : tensor<?xf32>
}
