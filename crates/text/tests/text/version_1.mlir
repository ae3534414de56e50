module attributes {litesmith.description = "a sample", litesmith.signatures = [{function = @predict, inputs = ["image"], key = "predict", outputs = ["scores"]}], litesmith.version = 1 : i64} {
  core.variable {initial = dense<0> : tensor<i32>, name = "count"}
  core.variable {name = "history", type = tensor<?xf32>}
  core.table {keys = dense<["a\22b", "\FF"]> : tensor<2x!tf_type.string>, name = "words", values = dense<[1, 2]> : tensor<2xi64>}
  func.func @predict(%arg0: tensor<?x2xf32> loc("image:0")) -> tensor<?x2xf32> {
    %0 = core.const dense<[[1, 2], [3, -4]]> : tensor<2x2x!quant.uniform<i8:f32:0, {0.5, 0.1:-3}>>
    %1 = core.dequantize %0 : tensor<2x2xf32>
    %2 = core.dense %arg0, %1 {activation = relu, litesmith.names = ["dense/Relu:0"]} : tensor<?x2xf32> loc(fused["tf.MatMul:", "dense/MatMul@call"])
    %3 = core.leaky_relu %2 {alpha = 0.2} : tensor<?x2xf32> loc("leaky")
    return %3 : tensor<?x2xf32>
  }
  func.func private @count(%arg0: tensor<i1>) -> tensor<ui8> {
    %0 = core.read_variable {name = "count"} : tensor<i32>
    %1:2 = core.while %0, %arg0 ({
    ^bb0(%arg1: tensor<i32>, %arg2: tensor<i1>):
      core.yield %arg2
    }, {
    ^bb0(%arg1: tensor<i32>, %arg2: tensor<i1>):
      %4 = core.add %arg1, %0 : tensor<i32>
      %5 = core.not %arg2 : tensor<i1>
      core.yield %4, %5
    }) : tensor<i32>, tensor<i1>
    core.assign_variable %1#0 {name = "count"}
    %2 = core.cast %1#1 {to = ui8} : tensor<ui8>
    %3 = core.const dense<1> : tensor<2x4x!quant.uniform<i4:f32:{0:1, 1:2}, {{0.5, 0.25}, {1.0, 2.0}}>>
    return %2 : tensor<ui8>
  }
}
