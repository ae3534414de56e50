// Integer arithmetic that has no kernel.
// RUN: opt --pass legalize

// CHECK-LABEL: @and_by_xor_and_sums(
// CHECK: core.xor %
// CHECK-COUNT-3: core.shift_right %
// CHECK-NOT: core.and %
func.func @and_by_xor_and_sums(%x: tensor<4xi32>, %y: tensor<4xi32>) -> tensor<4xi32> {
  %z = core.and %x, %y : tensor<4xi32>
  return %z : tensor<4xi32>
}

// CHECK-LABEL: @and_with_low_bits_is_a_remainder(
// CHECK-NOT: core.xor %
// CHECK: core.floor_mod %
// CHECK-NOT: core.xor %
func.func @and_with_low_bits_is_a_remainder(%x: tensor<4xi32>) -> tensor<4xi32> {
  %mask = core.const dense<255> : tensor<i32>
  %z = core.and %x, %mask : tensor<4xi32>
  return %z : tensor<4xi32>
}

// CHECK-LABEL: @and_with_other_bits_is_not(
// CHECK: core.xor %
func.func @and_with_other_bits_is_not(%x: tensor<4xi32>) -> tensor<4xi32> {
  %mask = core.const dense<254> : tensor<i32>
  %z = core.and %x, %mask : tensor<4xi32>
  return %z : tensor<4xi32>
}

// CHECK-LABEL: @xor_of_int64_by_halves(
// CHECK: core.xor {{.*}}tensor<4x2xi32>
// CHECK: core.bitcast {{.*}}to = i64
func.func @xor_of_int64_by_halves(%x: tensor<4xi64>, %y: tensor<4xi64>) -> tensor<4xi64> {
  %z = core.xor %x, %y : tensor<4xi64>
  return %z : tensor<4xi64>
}

// CHECK-LABEL: @a_left_shift_multiplies(
// CHECK: core.const dense<-2147483648>
// CHECK: core.mul %
func.func @a_left_shift_multiplies(%x: tensor<4xi32>) -> tensor<4xi32> {
  %count = core.const dense<31> : tensor<i32>
  %z = core.shift_left %x, %count : tensor<4xi32>
  return %z : tensor<4xi32>
}

// CHECK-LABEL: @the_longest_right_shift_gives_the_sign(
// CHECK-NOT: core.shift_right %
// CHECK: core.select %
func.func @the_longest_right_shift_gives_the_sign(%x: tensor<4xi64>) -> tensor<4xi64> {
  %count = core.const dense<63> : tensor<i64>
  %z = core.shift_right %x, %count : tensor<4xi64>
  return %z : tensor<4xi64>
}

// CHECK-LABEL: @int64_divides_by_float_digits(
// CHECK: core.floor_mod %
// CHECK-COUNT-3: core.div {{.*}}xf32>
func.func @int64_divides_by_float_digits(%x: tensor<4xi64>) -> tensor<4xi64> {
  %y = core.const dense<-7> : tensor<i64>
  %z = core.div %x, %y : tensor<4xi64>
  return %z : tensor<4xi64>
}

// CHECK-LABEL: @small_int64_divides_in_int32(
// CHECK-NOT: core.floor_mod %
// CHECK: core.floor_div {{.*}}xi32>
func.func @small_int64_divides_in_int32(%x: tensor<4xi16>) -> tensor<4xi64> {
  %y = core.const dense<7> : tensor<i64>
  %wide = core.cast %x {to = i64} : tensor<4xi64>
  %z = core.floor_div %wide, %y : tensor<4xi64>
  return %z : tensor<4xi64>
}

// CHECK-LABEL: @uint64_is_ordered_as_int64(
// CHECK-COUNT-2: core.add {{.*}}xi64>
// CHECK: core.less %
func.func @uint64_is_ordered_as_int64(%x: tensor<4xui64>, %y: tensor<4xui64>) -> tensor<4xi1> {
  %z = core.less %x, %y : tensor<4xi1>
  return %z : tensor<4xi1>
}

// CHECK-LABEL: @uint64_divides_by_its_half(
// CHECK: core.greater_equal %
// CHECK: core.sub %
func.func @uint64_divides_by_its_half(%x: tensor<4xui64>) -> tensor<4xui64> {
  %y = core.const dense<10> : tensor<ui64>
  %z = core.floor_mod %x, %y : tensor<4xui64>
  return %z : tensor<4xui64>
}

// CHECK-LABEL: @uint64_is_cast_through_int64(
// CHECK: core.bitcast %
// CHECK: core.select %
func.func @uint64_is_cast_through_int64(%x: tensor<4xui64>) -> tensor<4xf32> {
  %z = core.cast %x {to = f32} : tensor<4xf32>
  return %z : tensor<4xf32>
}

// CHECK-LABEL: @a_constant_power_multiplies(
// CHECK-COUNT-3: core.mul %
// CHECK-NOT: core.pow %
func.func @a_constant_power_multiplies(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = core.const dense<5> : tensor<i32>
  %z = core.pow %x, %y : tensor<4xi32>
  return %z : tensor<4xi32>
}

// CHECK-LABEL: @any_other_power_is_a_loop(
// CHECK: core.while %
// CHECK-NOT: core.pow %
func.func @any_other_power_is_a_loop(%x: tensor<4xi32>) -> tensor<4xi32> {
  %y = core.const dense<[0, 1, 2, 40]> : tensor<4xi32>
  %z = core.pow %x, %y : tensor<4xi32>
  return %z : tensor<4xi32>
}

// CHECK-LABEL: @a_product_of_bytes_is_exact_in_float(
// CHECK: core.matmul {{.*}}xf32>
// CHECK-NOT: core.matmul %
func.func @a_product_of_bytes_is_exact_in_float(%x: tensor<2x64xi8>, %y: tensor<64x2xi8>) -> tensor<2x2xi8> {
  %z = core.matmul %x, %y : tensor<2x2xi8>
  return %z : tensor<2x2xi8>
}

// CHECK-LABEL: @a_small_product_is_summed(
// CHECK-NOT: core.matmul %
// CHECK: core.mul %
// CHECK: core.reduce %
func.func @a_small_product_is_summed(%x: tensor<2x3xi32>, %y: tensor<3x2xi32>) -> tensor<2x2xi32> {
  %z = core.matmul %x, %y : tensor<2x2xi32>
  return %z : tensor<2x2xi32>
}

// CHECK-LABEL: @a_convolution_goes_by_digits(
// CHECK-COUNT-6: core.conv {{.*}}xf32>
// CHECK-NOT: core.conv %
func.func @a_convolution_goes_by_digits(%x: tensor<1x3x3x1xi32>, %w: tensor<1x2x2x1xi32>) -> tensor<1x2x2x1xi32> {
  %z = core.conv %x, %w {strides = [1, 1], dilations = [1, 1], padding = valid} : tensor<1x2x2x1xi32>
  return %z : tensor<1x2x2x1xi32>
}

// CHECK-LABEL: @pooling_by_slices(
// CHECK: core.pad %
// CHECK: core.strided_slice %
// CHECK: core.div %
func.func @pooling_by_slices(%x: tensor<1x4x4x1xi32>) -> tensor<1x2x2x1xi32> {
  %z = core.pool %x {kind = average, window = [3, 3], strides = [2, 2], padding = same} : tensor<1x2x2x1xi32>
  return %z : tensor<1x2x2x1xi32>
}

// CHECK-LABEL: @interpolation_in_float(
// CHECK: core.resize {{.*}}xf32>
func.func @interpolation_in_float(%x: tensor<1x2x2x1xui8>) -> tensor<1x4x4x1xui8> {
  %size = core.const dense<[4, 4]> : tensor<2xi32>
  %z = core.resize %x, %size {method = bilinear} : tensor<1x4x4x1xui8>
  return %z : tensor<1x4x4x1xui8>
}

// CHECK-LABEL: @nearest_pixels_by_position(
// CHECK-NOT: core.resize %
// CHECK: core.gather %
func.func @nearest_pixels_by_position(%x: tensor<1x2x2x1xi64>) -> tensor<1x4x4x1xi64> {
  %size = core.const dense<[4, 4]> : tensor<2xi32>
  %z = core.resize %x, %size {method = nearest} : tensor<1x4x4x1xi64>
  return %z : tensor<1x4x4x1xi64>
}

// CHECK-LABEL: @argmax_of_int64_by_equality(
// CHECK: core.reduce %
// CHECK: core.equal %
// CHECK: core.arg_reduce %
func.func @argmax_of_int64_by_equality(%x: tensor<4xi64>) -> tensor<i32> {
  %axis = core.const dense<0> : tensor<i32>
  %z = core.arg_reduce %x, %axis {kind = max} : tensor<i32>
  return %z : tensor<i32>
}

// CHECK-LABEL: @segment_sums_of_int64_scatter(
// CHECK: core.scatter_nd %
// CHECK: core.slice %
func.func @segment_sums_of_int64_scatter(%x: tensor<3xi64>) -> tensor<2xi64> {
  %ids = core.const dense<[1, -1, 1]> : tensor<3xi32>
  %n = core.const dense<2> : tensor<i32>
  %z = core.segment_reduce %x, %ids, %n {kind = sum} : tensor<2xi64>
  return %z : tensor<2xi64>
}

// CHECK-LABEL: @other_segments_of_int64_are_masked(
// CHECK: core.select %
// CHECK: core.reduce %
func.func @other_segments_of_int64_are_masked(%x: tensor<3xi64>) -> tensor<2xi64> {
  %ids = core.const dense<[1, -1, 1]> : tensor<3xi32>
  %n = core.const dense<2> : tensor<i32>
  %z = core.segment_reduce %x, %ids, %n {kind = min} : tensor<2xi64>
  return %z : tensor<2xi64>
}

// CHECK-LABEL: @abs_of_int64(
// CHECK: core.neg %
// CHECK: core.maximum %
func.func @abs_of_int64(%x: tensor<4xi64>) -> tensor<4xi64> {
  %z = core.abs %x : tensor<4xi64>
  return %z : tensor<4xi64>
}
