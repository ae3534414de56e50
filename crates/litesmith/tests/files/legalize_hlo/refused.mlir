// RUN: opt --pass tf-legalize-hlo --split-input-file

func.func @quantized(%x: tensor<2x!quant.uniform<i8:f32, 0.5>>) -> tensor<2xf32> {
  // expected-error @+1 {{TensorFlow has no ops on quantized tensors}}
  %y = core.dequantize %x : tensor<2xf32>
  return %y : tensor<2xf32>
}

// -----

core.variable {name = "v", initial = dense<0.0> : tensor<2xf32>}
func.func @state(%x: tensor<2xf32>) -> tensor<2xf32> {
  // expected-error @+1 {{`core.assign_variable` cannot be written as TensorFlow ops}}
  core.assign_variable %x {name = "v"}
  return %x : tensor<2xf32>
}

// -----

func.func @long_integers(%x: tensor<1x2x2x1xi64>) -> tensor<1x1x1x1xi64> {
  // expected-error @+1 {{TensorFlow has no op that computes `core.conv` on int64}}
  %y = core.conv %x, %x {strides = [1, 1], dilations = [1, 1], padding = valid} : tensor<1x1x1x1xi64>
  return %y : tensor<1x1x1x1xi64>
}
