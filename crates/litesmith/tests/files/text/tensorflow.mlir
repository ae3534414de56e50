// RUN: opt --pass lower --split-input-file

// Two variables without names are two variables, and their types say what they hold.
!handle = tensor<!tf_type.resource<tensor<2xf32>>>
// CHECK: core.variable {name = "[[A:\w+]]", type = tensor<2xf32>}
// CHECK: core.variable {name = "[[B:\w+]]", type = tensor<2xf32>}
// CHECK: core.assign_variable %arg0 {name = "[[A]]"}
// CHECK: core.assign_variable %arg1 {name = "[[B]]"}
func.func @unnamed(%x: tensor<2xf32>, %y: tensor<2xf32>) {
  %a = "tf.VarHandleOp"() {container = "", shared_name = ""} : () -> !handle
  %b = "tf.VarHandleOp"() {container = "", shared_name = ""} : () -> !handle
  "tf.AssignVariableOp"(%a, %x) : (!handle, tensor<2xf32>) -> ()
  "tf.AssignVariableOp"(%b, %y) : (!handle, tensor<2xf32>) -> ()
  return
}

// -----

// CHECK-LABEL: @launched
// CHECK-NEXT: core.cast %arg0 {to = i32}
// CHECK-NEXT: return
func.func @launched(%x: tensor<?xf32>) -> tensor<?xi32> {
  %y = "tf_device.launch"() ({
    %cast = "tf.Cast"(%x) : (tensor<?xf32>) -> tensor<?xi32>
    tf_device.return %cast : tensor<?xi32>
  }) {device = "CPU:0"} : () -> tensor<?xi32>
  return %y : tensor<?xi32>
}

// -----

// CHECK-LABEL: @ordered
// CHECK-NEXT: core.neg
// CHECK-NEXT: core.abs
func.func @ordered(%x: tensor<2xf32>) -> tensor<2xf32> {
  %a, %first = tfl.control_node controls "tfl.neg"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %b, %second = tfl.control_node(%first) controls "tfl.abs"(%a) : (tensor<2xf32>) -> tensor<2xf32>
  return %b : tensor<2xf32>
}

// -----

func.func @mistyped() -> tensor<2xf32> {
  // expected-error @+1 {{the value is int32[2], not float32[2]}}
  %c = "arith.constant"() {value = dense<1> : tensor<2xi32>} : () -> tensor<2xf32>
  return %c : tensor<2xf32>
}
