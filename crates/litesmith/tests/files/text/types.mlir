// RUN: opt --split-input-file

// Without a pass, types stay as they were declared.
// CHECK-LABEL: @declared
// CHECK-NEXT: [[Y:%[0-9]+]] = core.abs %arg0
// CHECK-SAME: tensor<?xf32>
// CHECK-NEXT: return [[Y]]
func.func @declared(%x: tensor<2xf32>) -> tensor<?xf32> {
  %y = core.abs %x : tensor<?xf32>
  return %y : tensor<?xf32>
}

// -----

func.func @wrong_size(%x: tensor<2xf32>) {
  // expected-error @+1 {{the result is float32[2], not float32[3]}}
  %y = core.abs %x : tensor<3xf32>
  return
}

// -----

func.func @wrong_dtype(%x: tensor<2xf32>) {
  // expected-error @+1 {{the result is bool[2], not float32[2]}}
  %y = core.less %x, %x : tensor<2xf32>
  return
}

// -----

func.func @wrong_count(%x: tensor<2xf32>) {
  // expected-error @+1 {{`core.abs` has 1 results here}}
  %y:2 = core.abs %x : tensor<2xf32>, tensor<2xf32>
  return
}

// -----

func.func @wrong_branch(%c: tensor<i1>, %x: tensor<f32>) {
  // expected-error @+1 {{the region's results have bool[] where float32[] belongs}}
  %y = core.if %c ({ core.yield %x }, { core.yield %c }) : tensor<f32>
  return
}

// -----

func.func @wrong_condition(%x: tensor<f32>) {
  // expected-error @+1 {{a condition must be one boolean scalar}}
  %y = core.while %x ({
  ^bb0(%i: tensor<f32>):
    core.yield %i
  }, {
  ^bb0(%i: tensor<f32>):
    core.yield %i
  }) : tensor<f32>
  return
}
