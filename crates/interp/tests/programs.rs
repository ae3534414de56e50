//! Whole programs, written as text. The quantized kernels are compared with LiteRT's in `tests/test_reference_kernels.py`.

use std::sync::Arc;

use litesmith_interp::{Interpreter, Program, quantized};
use litesmith_ir::{DType, Granularity, Module, Quantization, Signature, Tensor};
use litesmith_text::Source;

/// Each function is a signature of the same name.
fn module(text: &str) -> Module {
    let mut module = litesmith_text::parse(&Source::new("test.mlir", text)).unwrap();
    let names = |count: usize| (0..count).map(|position| position.to_string()).collect();
    let signatures = module.functions().iter().map(|function| Signature {
        key: function.name.clone(),
        function: function.name.clone(),
        inputs: names(module.arguments(function.body).len()),
        outputs: names(module.yielded(function.body).len()),
    });
    module.signatures = signatures.collect();
    module
}

fn interpreter(text: &str) -> Interpreter {
    Interpreter::new(Arc::new(Program::new(&module(text)).unwrap()))
}

/// Adds the square of `x` to `x` on each of `count` turns but the first.
const LOOP: &str = "
func.func @main(%count: tensor<i32>, %x: tensor<?xf32>) -> (tensor<?xf32>, tensor<?xf32>) {
  %zero = core.const dense<0> : tensor<i32>
  %one = core.const dense<1> : tensor<i32>
  %step = core.square %x : tensor<?xf32>
  %turns, %sum = core.while %zero, %x ({
  ^bb0(%i: tensor<i32>, %s: tensor<?xf32>):
    %more = core.less %i, %count : tensor<i1>
    core.yield %more
  }, {
  ^bb0(%i: tensor<i32>, %s: tensor<?xf32>):
    %first = core.equal %i, %zero : tensor<i1>
    %next = core.if %first ({ core.yield %s }, {
      %added = core.add %s, %step : tensor<?xf32>
      core.yield %added
    }) : tensor<?xf32>
    %j = core.add %i, %one : tensor<i32>
    core.yield %j, %next
  }) : tensor<i32>, tensor<?xf32>
  return %sum, %sum : tensor<?xf32>, tensor<?xf32>
}";

#[test]
fn outer_values_last_as_long_as_the_regions_that_use_them() {
    let mut interpreter = interpreter(LOOP);
    // The tensors are large enough for their memory to be used again.
    let filled = |value: f32| Tensor::vector(vec![value; 5000]);
    for (count, expected) in [(4, 14.0), (0, 2.0), (2, 6.0)] {
        assert_eq!(interpreter.run("main", vec![Tensor::scalar(count), filled(2.0)]), Ok(vec![filled(expected); 2]));
    }
}

#[test]
fn the_observer_sees_inputs_and_results_in_order() {
    let mut seen = Vec::new();
    let inputs = vec![Tensor::scalar(2), Tensor::vector([3f32])];
    let mut floats = |_, x: &Tensor| seen.extend((x.dtype() == DType::F32).then(|| x.as_slice::<f32>()[0]));
    interpreter(LOOP).observe("main", inputs, &mut floats).unwrap();
    // The input, its square, the first branch, the sum, the second branch, and the loop.
    assert_eq!(seen, [3.0, 9.0, 3.0, 12.0, 12.0, 12.0]);
}

#[test]
fn interpreters_share_a_program_but_not_its_variables() {
    let text = r#"
      core.variable {name = "total", initial = dense<10> : tensor<i32>}
      func.func @add(%x: tensor<i32>) -> tensor<i32> {
        %old = core.read_variable {name = "total"} : tensor<i32>
        %new = core.add %old, %x : tensor<i32>
        core.assign_variable %new {name = "total"}
        return %old : tensor<i32>
      }"#;
    let program = Arc::new(Program::new(&module(text)).unwrap());
    std::thread::scope(|scope| {
        for step in [1, 2] {
            let mut own = Interpreter::new(program.clone());
            scope.spawn(move || {
                let totals = [0; 3].map(|_| own.run("add", vec![Tensor::scalar(step)]).unwrap().remove(0));
                assert_eq!(totals, [10, 10 + step, 10 + 2 * step].map(Tensor::scalar));
            });
        }
    });
}

#[test]
fn a_table_gives_its_default_for_a_key_that_it_lacks() {
    let text = r#"
      core.table {name = "ids", keys = dense<["a", "b"]> : tensor<2x!tf_type.string>, values = dense<[5, 6]> : tensor<2xi64>}
      func.func @main(%keys: tensor<3x!tf_type.string>) -> tensor<3xi64> {
        %default = core.const dense<-1> : tensor<i64>
        %found = core.table_find %keys, %default {name = "ids"} : tensor<3xi64>
        return %found : tensor<3xi64>
      }"#;
    let keys = Tensor::from_strings([3], ["b", "ab", "a"].map(Vec::from).into());
    assert_eq!(interpreter(text).run("main", vec![keys]), Ok(vec![Tensor::vector([6i64, -1, 5])]));
}

#[test]
fn random_numbers_go_on_from_call_to_call_until_a_reset() {
    let mut interpreter = interpreter(
        "func.func @main() -> (tensor<4xf32>, tensor<4xf32>) {
           %shape = core.const dense<[4]> : tensor<1xi32>
           %a = core.random %shape {distribution = uniform} : tensor<4xf32>
           %b = core.random %shape {distribution = uniform} : tensor<4xf32>
           return %a, %b : tensor<4xf32>, tensor<4xf32>
         }",
    );
    let first = interpreter.run("main", Vec::new()).unwrap();
    assert_ne!(first[0], first[1]);
    assert_ne!(interpreter.run("main", Vec::new()).unwrap(), first);
    interpreter.reset();
    assert_eq!(interpreter.run("main", Vec::new()).unwrap(), first);
}

#[test]
fn an_op_fails_only_when_it_is_reached_and_the_next_call_is_unharmed() {
    let mut interpreter = interpreter(
        r#"func.func @main(%c: tensor<i1>) -> tensor<i1> {
             %y = core.if %c ({
               %z = core.opaque %c {name = "tfl.custom", attrs = {custom_code = "Mystery"}} : tensor<i1>
               core.yield %z
             }, { core.yield %c }) : tensor<i1>
             return %y : tensor<i1>
           }"#,
    );
    let error = interpreter.run("main", vec![Tensor::scalar(true)]).unwrap_err();
    assert_eq!(error.message(), "there is no kernel for `Mystery`");
    assert!(error.location().to_string().starts_with("test.mlir:3:"));
    assert_eq!(interpreter.run("main", vec![Tensor::scalar(false)]), Ok(vec![Tensor::scalar(false)]));
    assert!(interpreter.run("main", vec![Tensor::scalar(1)]).unwrap_err().message().contains("must be bool[]"));
}

#[test]
fn each_granularity_gives_each_element_its_own_scale() {
    let stored = Tensor::new([2, 4], vec![2i8; 8]);
    let cases = [
        (Granularity::Axis(0), vec![1.0, 2.0], [1., 1., 1., 1., 2., 2., 2., 2.]),
        (Granularity::Axis(1), vec![1.0, 2.0, 3.0, 4.0], [1., 2., 3., 4., 1., 2., 3., 4.]),
        (Granularity::Blocks(2), vec![1.0, 2.0, 3.0, 4.0], [1., 1., 2., 2., 3., 3., 4., 4.0f32]),
    ];
    for (granularity, scales, expected) in cases {
        let quantization = Quantization { storage: DType::I8, granularity, zero_points: vec![1; scales.len()], scales };
        let real = Tensor::new([2, 4], expected.into());
        assert_eq!(quantized::dequantize(&stored, &quantization).as_ref(), Ok(&real));
        assert_eq!(quantized::quantize(&real, &quantization).as_ref(), Ok(&stored));
        assert!(quantized::dequantize(&stored.reshaped([8, 1]), &quantization).is_err());
    }
}
