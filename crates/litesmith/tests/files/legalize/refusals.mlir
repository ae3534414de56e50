// What cannot be made to fit is refused, all in one run.
// RUN: opt --pass legalize=target=micro --split-input-file

func.func @two_at_once(%x: tensor<4xf32>, %y: tensor<4xf32>) -> (tensor<2xf32>, tensor<2xi32>) {
  %k = core.const dense<2> : tensor<i32>
  // expected-error @+1 {{TFLite Micro has no ATAN2}}
  %a = core.atan2 %x, %y : tensor<4xf32>
  // expected-error @+1 {{TFLite Micro has no TOPK_V2}}
  %values, %indices = core.top_k %a, %k : tensor<2xf32>, tensor<2xi32>
  return %values, %indices : tensor<2xf32>, tensor<2xi32>
}

// -----

func.func @an_open_shape(%x: tensor<2x?xf32>) -> tensor<2x?xf32> {
  // expected-error @+1 {{needs every shape to be known beforehand}}
  %z = core.neg %x : tensor<2x?xf32>
  return %z : tensor<2x?xf32>
}

// -----

func.func @large_integers_do_not_fit_floats(%x: tensor<4xi32>, %i: tensor<2xi32>) -> tensor<2xi32> {
  // expected-error @+1 {{GATHER of TFLite Micro does not take int32}}
  %z = core.gather %x, %i : tensor<2xi32>
  return %z : tensor<2xi32>
}

// -----

func.func @unsigned_quantization(%x: tensor<4x!quant.uniform<u8:f32, 0.05:128>>) -> tensor<4x!quant.uniform<u8:f32, 0.05:128>> {
  // expected-error @+1 {{does not take quantized uint8}}
  %z = core.add %x, %x : tensor<4x!quant.uniform<u8:f32, 0.05:128>>
  return %z : tensor<4x!quant.uniform<u8:f32, 0.05:128>>
}
