// Reductions, and what follows them.
// RUN: opt --pass simplify --explain

// CHECK-LABEL: @a_reduction_of_a_unit_axis(
// CHECK-NOT: core.reduce %
// CHECK: core.reshape %
func.func @a_reduction_of_a_unit_axis(%x: tensor<?x1xf32>) -> tensor<?xf32> {
  %i1 = core.const dense<[1]> : tensor<1xi32>
  %a = core.reduce %x, %i1 {kind = sum} : tensor<?xf32>
  return %a : tensor<?xf32>
}

// CHECK-LABEL: @reductions_in_a_row(
// CHECK: dense<[0, 2]>
// CHECK: core.reduce %
// CHECK-NOT: core.reduce %
func.func @reductions_in_a_row(%x: tensor<2x3x4xf32>) -> tensor<3xf32> {
  %i1 = core.const dense<[0]> : tensor<1xi32>
  %i2 = core.const dense<[1]> : tensor<1xi32>
  %a = core.reduce %x, %i1 {kind = max} : tensor<3x4xf32>
  %b = core.reduce %a, %i2 {kind = max} : tensor<3xf32>
  return %b : tensor<3xf32>
}

// CHECK-LABEL: @reductions_of_two_kinds_stay(
// CHECK: core.reduce %
// CHECK: core.reduce %
func.func @reductions_of_two_kinds_stay(%x: tensor<2x3x4xf32>) -> tensor<3xf32> {
  %i1 = core.const dense<[0]> : tensor<1xi32>
  %i2 = core.const dense<[1]> : tensor<1xi32>
  %a = core.reduce %x, %i1 {kind = max} : tensor<3x4xf32>
  %b = core.reduce %a, %i2 {kind = sum} : tensor<3xf32>
  return %b : tensor<3xf32>
}

// CHECK-LABEL: @integer_means_stay(
// CHECK: core.reduce %
// CHECK: core.reduce %
func.func @integer_means_stay(%x: tensor<2x3xi32>) -> tensor<i32> {
  %i1 = core.const dense<[0]> : tensor<1xi32>
  %a = core.reduce %x, %i1 {kind = mean} : tensor<3xi32>
  // expected-remark @+1 {{rounds by itself}}
  %b = core.reduce %a, %i1 {kind = mean} : tensor<i32>
  return %b : tensor<i32>
}

// CHECK-LABEL: @axes_that_are_put_back(
// CHECK: core.reduce %
// CHECK-SAME: keep_dims = true
// CHECK-NOT: core.reshape %
func.func @axes_that_are_put_back(%x: tensor<?x3x3x4xf32>) -> tensor<?x1x1x4xf32> {
  %i1 = core.const dense<[1, 2]> : tensor<2xi32>
  %i2 = core.const dense<[-1, 1, 1, 4]> : tensor<4xi32>
  %a = core.reduce %x, %i1 {kind = mean} : tensor<?x4xf32>
  %b = core.reshape %a, %i2 : tensor<?x1x1x4xf32>
  return %b : tensor<?x1x1x4xf32>
}

// CHECK-LABEL: @axes_that_are_put_elsewhere_stay(
// CHECK: core.reduce %
// CHECK: core.reshape %
func.func @axes_that_are_put_elsewhere_stay(%x: tensor<2x3xf32>) -> tensor<1x2xf32> {
  %i1 = core.const dense<[1]> : tensor<1xi32>
  %i2 = core.const dense<[1, 2]> : tensor<2xi32>
  %a = core.reduce %x, %i1 {kind = mean} : tensor<2xf32>
  %b = core.reshape %a, %i2 : tensor<1x2xf32>
  return %b : tensor<1x2xf32>
}

// CHECK-LABEL: @a_mean(
// CHECK: kind = mean
// CHECK-NOT: core.div %
func.func @a_mean(%x: tensor<?x3xf32>) -> tensor<?xf32> {
  %i1 = core.const dense<[1]> : tensor<1xi32>
  %c1 = core.const dense<3.0> : tensor<f32>
  %a = core.reduce %x, %i1 {kind = sum} : tensor<?xf32>
  %b = core.div %a, %c1 : tensor<?xf32>
  return %b : tensor<?xf32>
}

// CHECK-LABEL: @another_divisor_stays(
// CHECK: kind = sum
// CHECK: core.div %
func.func @another_divisor_stays(%x: tensor<?x3xf32>) -> tensor<?xf32> {
  %i1 = core.const dense<[1]> : tensor<1xi32>
  %c1 = core.const dense<2.0> : tensor<f32>
  %a = core.reduce %x, %i1 {kind = sum} : tensor<?xf32>
  %b = core.div %a, %c1 : tensor<?xf32>
  return %b : tensor<?xf32>
}

// CHECK-LABEL: @a_sum_that_is_used_twice_stays(
// CHECK: kind = sum
// CHECK: core.mul %
func.func @a_sum_that_is_used_twice_stays(%x: tensor<?x4xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %i1 = core.const dense<[1]> : tensor<1xi32>
  %c1 = core.const dense<0.25> : tensor<f32>
  %a = core.reduce %x, %i1 {kind = sum} : tensor<?xf32>
  // expected-remark @+1 {{the sum is used elsewhere}}
  %b = core.mul %a, %c1 : tensor<?xf32>
  return %a, %b : tensor<?xf32>, tensor<?xf32>
}
