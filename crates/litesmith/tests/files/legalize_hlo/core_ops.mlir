// RUN: opt --pass tf-legalize-hlo

// CHECK-LABEL: @activations
// CHECK-NOT: core.
func.func @activations(%x: tensor<?x3xf32>, %alpha: tensor<3xf32>) -> (tensor<?x3xf32>, tensor<?x3xf32>, tensor<?x3xf32>) {
  %a = core.gelu %x : tensor<?x3xf32>
  %b = core.prelu %a, %alpha : tensor<?x3xf32>
  %c = core.gelu_tanh %x : tensor<?x3xf32>
  %d = core.add %c, %b {activation = relu_n1_to_1} : tensor<?x3xf32>
  %e = core.hard_swish %x : tensor<?x3xf32>
  %f = core.softmax %e {beta = 2.0} : tensor<?x3xf32>
  %g = core.l2_normalize %b : tensor<?x3xf32>
  return %d, %f, %g : tensor<?x3xf32>, tensor<?x3xf32>, tensor<?x3xf32>
}

// CHECK-LABEL: @layers
// CHECK: tf.Conv2D
// CHECK: tf.Relu
// CHECK: tf.DepthwiseConv2dNative
// CHECK: tf.AvgPool
// CHECK: tf.Conv2DBackpropInput
// CHECK: tf.BatchMatMulV2
func.func @layers(%x: tensor<1x6x8x2xf32>, %f: tensor<4x3x2x1xf32>, %bias: tensor<4xf32>, %d: tensor<1x2x3x8xf32>,
                  %t: tensor<3x2x2x8xf32>, %w: tensor<5x3xf32>) -> tensor<1x6x4x5xf32> {
  %a = core.conv %x, %f, %bias {strides = [1, 2], dilations = [1, 1], padding = same, activation = relu} : tensor<1x6x4x4xf32>
  %b = core.depthwise_conv %a, %d {padding = same, dilations = [2, 1]} : tensor<1x6x4x8xf32>
  %c = core.pool %b {kind = l2, window = [2, 2], strides = [2, 2], padding = valid} : tensor<1x3x2x8xf32>
  %shape = core.const dense<[1, 6, 4, 3]> : tensor<4xi32>
  %e = core.transpose_conv %c, %t, %shape {strides = [2, 2], padding = valid} : tensor<1x6x4x3xf32>
  %y = core.dense %e, %w : tensor<1x6x4x5xf32>
  return %y : tensor<1x6x4x5xf32>
}

// CHECK-LABEL: @a_transpose_does_not_conjugate
// CHECK: tf.Conj
// CHECK: tf.BatchMatMulV2
func.func @a_transpose_does_not_conjugate(%a: tensor<3x2xcomplex<f32>>) -> tensor<2x2xcomplex<f32>> {
  %y = core.matmul %a, %a {transpose_a = true} : tensor<2x2xcomplex<f32>>
  return %y : tensor<2x2xcomplex<f32>>
}

// CHECK-LABEL: @types_that_tensorflow_lacks_are_widened
// CHECK: "tf.Neg"{{.*}} -> tensor<4xi32>
// CHECK: "tf.BatchMatMulV2"{{.*}} -> tensor<2x2xi64>
func.func @types_that_tensorflow_lacks_are_widened(%x: tensor<4xui8>, %a: tensor<2x2xui32>) -> (tensor<4xui8>, tensor<2x2xui32>) {
  %y = core.neg %x : tensor<4xui8>
  %b = core.matmul %a, %a : tensor<2x2xui32>
  return %y, %b : tensor<4xui8>, tensor<2x2xui32>
}

// CHECK-LABEL: @operands_move_to_their_places
// CHECK: tf.Split
// CHECK: tf.ConcatV2
// CHECK: tf.TopKV2
// CHECK: tf.GatherV2
func.func @operands_move_to_their_places(%x: tensor<2x6xf32>) -> tensor<2x2x2xf32> {
  %axis = core.const dense<1> : tensor<i32>
  %k = core.const dense<2> : tensor<i32>
  %a, %b = core.split %x, %axis {count = 2} : tensor<2x3xf32>, tensor<2x3xf32>
  %joined = core.concat %b, %a {axis = 1} : tensor<2x6xf32>
  %values, %indices = core.top_k %joined, %k : tensor<2x2xf32>, tensor<2x2xi32>
  %y = core.gather %x, %indices {axis = 1} : tensor<2x2x2xf32>
  return %y : tensor<2x2x2xf32>
}

// CHECK-LABEL: @a_composite_is_inlined
// CHECK-NEXT: "tf.Sub"(%arg1, %arg0)
// CHECK-NEXT: return
func.func @a_composite_is_inlined(%x: tensor<2xf32>, %y: tensor<2xf32>) -> tensor<2xf32> {
  %z = core.composite %x, %y ({
  ^bb0(%a: tensor<2xf32>, %b: tensor<2xf32>):
    %c = core.sub %b, %a : tensor<2xf32>
    core.yield %c
  }) {name = "my.difference"} : tensor<2xf32>
  return %z : tensor<2xf32>
}
