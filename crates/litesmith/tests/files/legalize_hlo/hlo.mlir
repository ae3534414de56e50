// RUN: opt --pass tf-legalize-hlo

// CHECK-LABEL: @both_dialects
// CHECK: tf.BatchMatMulV2
// CHECK: tf.Tanh
// CHECK-NOT: hlo.
func.func @both_dialects(%x: tensor<2x3xf32>, %w: tensor<3x4xf32>) -> tensor<2x4xf32> {
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (tensor<2x3xf32>, tensor<3x4xf32>) -> tensor<2x4xf32>
  %z = mhlo.tanh %y : tensor<2x4xf32>
  return %z : tensor<2x4xf32>
}

// CHECK-LABEL: @loop
// CHECK: tf.WhileRegion
// CHECK: tf.Less
// CHECK: tf.Yield
// CHECK: tf.Mul
// CHECK: tf.Yield
func.func @loop(%x: tensor<3xf32>) -> tensor<3xf32> {
  %one = stablehlo.constant dense<1> : tensor<i32>
  %end = stablehlo.constant dense<4> : tensor<i32>
  %r:2 = stablehlo.while(%i = %one, %y = %x) : tensor<i32>, tensor<3xf32>
  cond {
    %holds = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %holds : tensor<i1>
  } do {
    %next = stablehlo.add %i, %one : tensor<i32>
    %z = stablehlo.multiply %y, %x : tensor<3xf32>
    stablehlo.return %next, %z : tensor<i32>, tensor<3xf32>
  }
  return %r#1 : tensor<3xf32>
}

// CHECK-LABEL: @branch
// CHECK: tf.IfRegion
func.func @branch(%p: tensor<i1>, %x: tensor<3xf32>) -> tensor<3xf32> {
  %y = "stablehlo.if"(%p) ({
    %z = stablehlo.negate %x : tensor<3xf32>
    stablehlo.return %z : tensor<3xf32>
  }, {
    stablehlo.return %x : tensor<3xf32>
  }) : (tensor<i1>) -> tensor<3xf32>
  return %y : tensor<3xf32>
}
