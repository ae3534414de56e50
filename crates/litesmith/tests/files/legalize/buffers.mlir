// LiteRT may write a sum over a view of a tensor that is still needed.
// RUN: opt --pass legalize

// CHECK-LABEL: @a_shared_buffer_is_copied(
// CHECK: core.reshape %
// CHECK: core.cast %
// CHECK: core.add %
func.func @a_shared_buffer_is_copied(%x: tensor<2x3xi32>, %y: tensor<6xi32>) -> tensor<6xi32> {
  %shape = core.const dense<[6]> : tensor<1xi32>
  %a = core.neg %x : tensor<2x3xi32>
  %b = core.add %a, %x : tensor<2x3xi32>
  %c = core.reshape %b, %shape : tensor<6xi32>
  %d = core.add %c, %y : tensor<6xi32>
  %e = core.reshape %b, %shape : tensor<6xi32>
  %z = core.maximum %d, %e : tensor<6xi32>
  return %z : tensor<6xi32>
}

// CHECK-LABEL: @the_planner_sees_the_uses_of_an_owner(
// CHECK-NOT: core.cast %
// CHECK: return
func.func @the_planner_sees_the_uses_of_an_owner(%x: tensor<2x3xi32>, %y: tensor<6xi32>) -> tensor<6xi32> {
  %shape = core.const dense<[6]> : tensor<1xi32>
  %b = core.neg %x : tensor<2x3xi32>
  %c = core.reshape %b, %shape : tensor<6xi32>
  %d = core.add %c, %y : tensor<6xi32>
  %e = core.reshape %b, %shape : tensor<6xi32>
  %z = core.maximum %d, %e : tensor<6xi32>
  return %z : tensor<6xi32>
}

// CHECK-LABEL: @a_reader_that_the_writer_waits_for_is_safe(
// CHECK-NOT: core.cast %
// CHECK: return
func.func @a_reader_that_the_writer_waits_for_is_safe(%x: tensor<2x3xi32>) -> tensor<6xi32> {
  %shape = core.const dense<[6]> : tensor<1xi32>
  %axes = core.const dense<[0, 1]> : tensor<2xi32>
  %a = core.neg %x : tensor<2x3xi32>
  %b = core.add %a, %x : tensor<2x3xi32>
  %total = core.reduce %b, %axes {kind = sum} : tensor<i32>
  %c = core.reshape %b, %shape : tensor<6xi32>
  %d = core.sub %c, %total : tensor<6xi32>
  %z = core.neg %d : tensor<6xi32>
  return %z : tensor<6xi32>
}

// CHECK-LABEL: @a_larger_result_gets_its_own_buffer(
// CHECK-NOT: core.cast %
// CHECK: return
func.func @a_larger_result_gets_its_own_buffer(%x: tensor<2x3xi32>, %y: tensor<2x6xi32>) -> tensor<2x6xi32> {
  %shape = core.const dense<[6]> : tensor<1xi32>
  %a = core.neg %x : tensor<2x3xi32>
  %b = core.add %a, %x : tensor<2x3xi32>
  %c = core.reshape %b, %shape : tensor<6xi32>
  %d = core.add %c, %y : tensor<2x6xi32>
  %e = core.reshape %b, %shape : tensor<6xi32>
  %z = core.maximum %d, %e : tensor<2x6xi32>
  return %z : tensor<2x6xi32>
}

// CHECK-LABEL: @so_does_an_output(
// CHECK-NOT: core.cast %
// CHECK: return
func.func @so_does_an_output(%x: tensor<2x1xi32>, %y: tensor<2xi32>) -> tensor<2xi32> {
  %shape = core.const dense<[2]> : tensor<1xi32>
  %a = core.neg %x : tensor<2x1xi32>
  %b = core.add %a, %x : tensor<2x1xi32>
  %c = core.reshape %b, %shape : tensor<2xi32>
  %unread = core.squeeze %b : tensor<2xi32>
  %z = core.add %c, %unread : tensor<2xi32>
  return %z : tensor<2xi32>
}
