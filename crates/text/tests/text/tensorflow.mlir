module attributes {tf.versions = {producer = 27 : i32}} {
  "tf_saved_model.global_tensor"() <{sym_name = "v", type = tensor<f32>, value = dense<1.000000e+00> : tensor<f32>}> : () -> ()
  func.func @graph(%arg0: tensor<f32>, %arg1: tensor<i1>, %arg2: tensor<i32>) -> tensor<f32> {
    %0 = tf_executor.graph {
      %1:3 = tf_executor.NextIteration.Source : tensor<f32>
      %2:2 = tf_executor.Enter %arg0 frame "loop" parallel_iterations 2 constant : tensor<f32>
      %3:3 = tf_executor.Merge %2#0, %1#0 : tensor<f32> {N = 2 : i64}
      %4:2 = tf_executor.LoopCond %arg1, %3#2 : tensor<i1>
      %5:3 = tf_executor.Switch %3#0, %4#0 : (tensor<f32>, tensor<i1>) -> (tensor<*xf32>, tensor<f32>, !tf_executor.control)
      %6:2 = tf_executor.island(%5#2) wraps "tf.Neg"(%5#1) {device = ""} : (tensor<f32>) -> tensor<f32> loc("minus")
      tf_executor.NextIteration.Sink[%1#1] %6#0 : tensor<f32>
      %7:2 = tf_executor.Exit %5#0 : tensor<*xf32>
      %8:4 = tf_executor._SwitchN %arg0, %arg2 of 3 (%7#1) : tensor<f32>
      %9 = tf_executor.ControlTrigger %8#3
      %10:2 = tf_executor.island {
        "tf.NoOp"() {f = #tf_type.func<@graph, {n = 1 : i64}>, shapes = [#tf_type.shape<2x?>, #tf_type.shape<*>]} : () -> ()
        tf_executor.yield %arg0 : tensor<f32>
      } {note}
      tf_executor.fetch %10#0, %9 : tensor<f32>, !tf_executor.control
    }
    return %0 : tensor<f32>
  }
  func.func private @declared(tensor<*x!tf_type.resource<tensor<2xf32>>> {tf.device = "cpu"}, tensor<!tf_type.f32ref>) -> i32
  func.func @devices(%arg0: tensor<f32>) {
    %0:2 = tf_device.replicate([%arg0, %arg0] as %arg1: tensor<f32>, %arg0 as %arg2: tensor<f32>) {n = 2 : i32} {
      tf_device.return %arg1 : tensor<f32>
    }
    tf_device.send %0#1 "key" "there" : tensor<f32>
    %1 = tf_device.receive "key" "here" : tensor<f32>
    return
  }
  func.func @lite(%arg0: tensor<2xf32>, %arg1: tensor<2x!quant.uniform<i8<-127:127>:f32, 0.003921568859368563:-1>>) {
    %0 = tfl.add %arg0, %arg0 {fused_activation_function = "RELU"} : tensor<2xf32>
    %1 = tfl.less(%0, %arg0) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
    %2:2 = tfl.control_node controls "tfl.neg"(%0) : (tensor<2xf32>) -> tensor<2xf32>
    check.expect_almost_eq_const %0, dense<1.000000e+00> : tensor<2xf32>, tolerance = 0.1
    %3 = interpreter.probe %0, probe_id = "p" : tensor<2xf32>
    return
  }
  tfr.func @tf__first(%arg0: !tfr.tensor_list<T>) -> !tfr.tensor {
    %0 = arith.constant 0 : index
    %1 = arith.cmpi slt, %0, %0 : index
    %2 = arith.index_cast %0 : index to i32
    %3 = arith.addi %2, %2 overflow<nsw> : i32
    %4 = tfr.constant f32 -> !tfr.attr
    %5 = tfr.get_element %arg0[%0] : (!tfr.tensor_list<T>, index) -> !tfr.tensor
    tfr.return %5 : !tfr.tensor
  }
}
