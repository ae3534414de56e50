use litesmith_ir::{Activation, Constant, CoreOp, DType, Function, Granularity, Location, Module, Tensor, Type};

use crate::{assert_stable, custom, generic, read};

/// Users keep such text. Every release must read it, so add to it, and never change it.
const VERSION_1: &str = include_str!("version_1.mlir");

#[test]
fn the_first_version_of_the_format_is_read_and_written() {
    let module = assert_stable(VERSION_1);
    assert_eq!(module.signature("predict").unwrap().inputs, ["image"]);
    assert_eq!(module.variable("count").unwrap().ty, Type::scalar(DType::I32));
    assert_eq!(module.table("words").unwrap().keys.values().unwrap().strings(), [b"a\"b".to_vec(), vec![0xFF]]);
    assert_eq!(module.attrs.text_or("description", "").unwrap(), "a sample");

    let ops: Vec<_> = module.ops(module.function("predict").unwrap().body).collect();
    assert_eq!(module.ty(module.result(ops[0])).element.quantization().unwrap().granularity, Granularity::Axis(0));
    assert_eq!(module.core_op(ops[2]), Some(&CoreOp::Dense { activation: Activation::Relu }));
    assert_eq!(module.name(module.result(ops[2])).map(|name| &**name), Some("dense/Relu:0"));
    assert_eq!(module.location(ops[2]), &Location::node("dense/MatMul", "tf.MatMul", Some("call")));
}

#[test]
fn public_functions_get_signatures() {
    let module = read(
        "func.func @main(%x: tensor<f32>) -> tensor<f32> { return %x : tensor<f32> }
         func.func @other() { return }
         func.func private @helper() { return }",
    );
    let keys: Vec<_> = module.signatures.iter().map(|signature| signature.key.as_str()).collect();
    assert_eq!(keys, ["serving_default", "other"]);
    assert_eq!([&module.signatures[0].inputs, &module.signatures[0].outputs], [&["arg0"], &["result0"]]);
    assert!(!custom(&module).contains("litesmith."), "plain MLIR stays plain");
}

#[test]
fn tensorflow_names_the_inputs_and_outputs() {
    let module = read(
        r#"func.func @f(%x: tensor<f32>) -> tensor<f32> attributes {tf.entry_function = {inputs = "a", outputs = "b:1"}} {
             return %x : tensor<f32>
           }
           func.func @g(%x: tensor<f32> {tf_saved_model.index_path = ["c"]})
               attributes {tf_saved_model.exported_names = ["go"]} { return }"#,
    );
    assert_eq!(module.signature("f").unwrap().outputs, ["b:1"]);
    assert_eq!(module.signature("go").unwrap().inputs, ["c"]);
}

fn returning(value: Constant) -> Module {
    let mut module = Module::default();
    let body = module.new_block([]);
    let types = vec![Type::of(&value)];
    let constant = module.append(body, CoreOp::Const { value }, &[], types, Location::Unknown);
    let result = module.result(constant);
    module.append(body, CoreOp::Yield, &[result], Vec::new(), Location::Unknown);
    module.add_function(Function::new("f", body));
    module
}

fn constant_in(text: &str) -> Constant {
    let module = read(text);
    module.as_constant(module.yielded(module.functions()[0].body)[0]).unwrap().clone()
}

#[test]
fn constants_of_every_type_and_shape_keep_their_bits() {
    use DType::*;
    let mut random = fastrand::Rng::with_seed(7);
    for dtype in [Bool, I2, I4, I8, I16, I32, I64, U2, U4, U8, U16, U32, U64, F16, BF16, F32, F64, C64, C128] {
        for shape in [&[][..], &[1], &[0, 3], &[2, 1, 3], &[3, 50]] {
            let bytes: Vec<u8> = (0..shape.iter().product::<usize>() * dtype.size()).map(|_| random.u8(..)).collect();
            let mut tensor = Tensor::from_bytes(dtype, shape, &bytes).unwrap();
            if dtype.bits() < 8 {
                tensor = Tensor::from_i64s(dtype, shape, &tensor.to_i64s());
            }
            let module = returning(tensor.clone().into());
            for text in [custom(&module), generic(&module)] {
                assert_eq!(constant_in(&text).values().unwrap(), tensor, "{text}");
            }
        }
    }
}

#[test]
fn a_splat_is_never_spread_out() {
    let module = returning(Constant::splat(&Tensor::scalar(1.5f32), [1 << 20, 1 << 20]));
    assert_eq!(constant_in(&custom(&module)).splat_value(), Some(&Tensor::scalar(1.5f32)));
}

#[test]
fn other_ways_to_write_values() {
    let values = |literal: &str, ty: &str| {
        let text = format!("func.func @f() -> {ty} {{\n%c = core.const dense<{literal}> : {ty}\nreturn %c : {ty} }}");
        constant_in(&text).values().unwrap().to_f64s()
    };
    assert_eq!(values("[255, 0x7F]", "tensor<2xi8>"), [-1.0, 127.0]);
    assert_eq!(values("[1, 0xFF800000, 2.5e-1]", "tensor<3xf32>"), [1.0, f64::NEG_INFINITY, 0.25]);
    assert_eq!(values("\"0x0000803F\"", "tensor<2xf32>"), [1.0, 1.0]);
    assert_eq!(values("\"0x05\"", "tensor<3xi1>"), [1.0, 0.0, 1.0]);
    assert_eq!(values("\"0x0F07\"", "tensor<2xi4>"), [-1.0, 7.0]);
}

#[test]
fn a_damaged_constant_is_not_printed() {
    let damaged = Constant::stored(DType::U8, vec![2], vec![1, 2].into(), Some((0, "`w`".into()))).unwrap();
    let error = litesmith_text::print(&returning(damaged), Default::default()).unwrap_err();
    assert!(error.message().contains("the checksum of `w`"));
}
