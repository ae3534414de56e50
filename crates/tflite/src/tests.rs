//! Modules in text are written, and the bytes are read back.

use litesmith_core::{Log, lower};
use litesmith_ir::{Module, Result};
use litesmith_text::{Source, parse};

use crate::file::{self, Model};
use crate::{DIALECT, Output, import, operator_for};

fn module(text: &str) -> Module {
    let mut module = parse(&Source::new("test.mlir", text)).unwrap();
    let names = |prefix: &str, count| (0..count).map(|index| format!("{prefix}{index}")).collect();
    let signature = |function: &litesmith_ir::Function| litesmith_ir::Signature {
        key: function.name.clone(),
        function: function.name.clone(),
        inputs: names("in", module.arguments(function.body).len()),
        outputs: names("out", module.yielded(function.body).len()),
    };
    module.signatures = module.functions().iter().map(signature).collect();
    module
}

fn bytes(module: &Module) -> Vec<u8> {
    Output::new(&lower(module, &[], &mut Log::default()).unwrap()).unwrap().to_bytes().unwrap()
}

fn rewritten(bytes: &[u8]) -> Result<Vec<u8>> {
    let log = &mut Log::default();
    Output::new(&lower(&import(bytes.to_vec().into(), log)?, &[&DIALECT], log)?)?.to_bytes()
}

fn written(text: &str) -> Model {
    file::decode(&bytes(&module(text))).unwrap().0
}

/// The operator, its version and its first runtime, for one op on the arguments `%a`, `%b`, ...
fn operator(arguments: &[&str], op: &str) -> String {
    let arguments: Vec<_> = ('a'..).zip(arguments).map(|(name, ty)| format!("%{name}: tensor<{ty}>")).collect();
    let module = module(&format!("func.func @f({}) {{\n %r = core.{op}\n return\n }}", arguments.join(", ")));
    match operator_for(&module, module.all_ops()[0]) {
        Ok(found) => {
            found.map_or(String::new(), |it| format!("{} {} {}", it.builtin, it.version, it.first_runtime().unwrap()))
        }
        Err(error) => error.message().to_owned(),
    }
}

#[test]
fn versions_are_the_lowest_that_fit() {
    let per_channel = "2x4x!quant.uniform<i8:f32:0, {0.5, 0.25}>";
    let cases: [(&[&str], &str, &str); 9] = [
        (&["2xf32", "2xf32"], "add %a, %b : tensor<2xf32>", "ADD 1 1.5.0"),
        (&["2xi64", "2xi64"], "add %a, %b : tensor<2xi64>", "ADD 4 2.6.0"),
        (&["2xi16", "2xi16"], "add %a, %b : tensor<2xi16>", "ADD 5 2.13.0"),
        (&["2xf32"], "cast %a {to = f64} : tensor<2xf64>", "CAST 5 2.12.0"),
        (&["1x2x3x4x5xi8", "5xi32"], "transpose %a, %b : tensor<?x?x?x?x?xi8>", "TRANSPOSE 4 2.3.0"),
        (&["1x3x4xf32", "2x4xf32"], "dense %a, %b : tensor<1x3x2xf32>", "FULLY_CONNECTED 5 2.0.0"),
        (&["3x4xf32", per_channel], "dense %a, %b : tensor<3x2xf32>", "FULLY_CONNECTED 12 2.17.0"),
        (&["2xf32"], "erf %a : tensor<2xf32>", "LiteRT has no operator for `core.erf`"),
        (&["2xi32", "2xi32"], "and %a, %b : tensor<2xi32>", "LiteRT has no bitwise `and`"),
    ];
    for (arguments, op, expected) in cases {
        assert_eq!(operator(arguments, op), expected);
    }
}

const STATEFUL: &str = r#"
    core.variable {name = "total", initial = dense<[1.0, 2.0]> : tensor<2xf32>}
    core.table {name = "words", keys = dense<[1, 2]> : tensor<2xi64>, values = dense<["a", "bc"]> : tensor<2x!tf_type.string>}
    func.func @add(%x: tensor<?x2xf32>, %n: tensor<i32>) -> tensor<?x2xf32> {
      %w = core.const dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
      %one = core.const dense<1> : tensor<i32>
      %count, %y = core.while %one, %x ({
      ^bb0(%i: tensor<i32>, %v: tensor<?x2xf32>):
        %more = core.less %i, %n : tensor<i1>
        core.yield %more
      }, {
      ^bb0(%j: tensor<i32>, %u: tensor<?x2xf32>):
        %next = core.add %j, %one : tensor<i32>
        %total = core.read_variable {name = "total"} : tensor<2xf32>
        %product = core.dense %u, %w, %total {activation = relu} : tensor<?x2xf32>
        core.yield %next, %product
      }) : tensor<i32>, tensor<?x2xf32>
      return %y : tensor<?x2xf32>
    }
    func.func @set(%x: tensor<4xf32>, %keys: tensor<3xi64>) -> tensor<3x!tf_type.string> {
      %twin = core.const dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
      %sum = core.add %x, %twin : tensor<4xf32>
      %axis = core.const dense<0> : tensor<i32>
      %low, %high = core.split %sum, %axis {count = 2} : tensor<2xf32>, tensor<2xf32>
      core.assign_variable %high {name = "total"}
      %default = core.const dense<"?"> : tensor<!tf_type.string>
      %found = core.table_find %keys, %default {name = "words"} : tensor<3x!tf_type.string>
      return %found : tensor<3x!tf_type.string>
    }"#;

#[test]
fn regions_and_state_become_subgraphs() {
    let model = written(STATEFUL);
    let operators = |subgraph: &file::Subgraph| {
        subgraph.operators.iter().map(|it| it.code.builtin.name()).collect::<Vec<_>>().join(" ")
    };
    let expected = [
        "CALL_ONCE WHILE",
        "CALL_ONCE ADD SPLIT VAR_HANDLE ASSIGN_VARIABLE HASHTABLE HASHTABLE_FIND",
        "LESS",
        "ADD VAR_HANDLE READ_VARIABLE FULLY_CONNECTED",
        "VAR_HANDLE ASSIGN_VARIABLE HASHTABLE HASHTABLE_IMPORT",
    ];
    assert_eq!(model.subgraphs.iter().map(operators).collect::<Vec<_>>(), expected);
    // The loop passes on the limit that it captures, and repeats the constants.
    let body = &model.subgraphs[3];
    assert_eq!((body.inputs.len(), body.inputs[2]), (3, body.outputs[2]));
    let input = &model.subgraphs[0].tensors[model.signatures[0].inputs[0].1];
    assert_eq!((&input.shape, &input.shape_signature), (&vec![1, 2], &Some(vec![-1, 2])));
}

#[test]
fn equal_weights_share_a_buffer() {
    let model = written(STATEFUL);
    let buffer = |subgraph: usize, shape: &[i32]| {
        model.subgraphs[subgraph]
            .tensors
            .iter()
            .find(|tensor| tensor.buffer != 0 && tensor.shape == shape)
            .unwrap()
            .buffer
    };
    assert_eq!(buffer(3, &[2, 2]), buffer(1, &[4]));
    assert_ne!(buffer(3, &[2, 2]), buffer(4, &[2]));
}

#[test]
fn weights_that_differ_only_between_their_samples_do_not() {
    let model = written(
        "func.func @f() -> (tensor<4xi32>, tensor<4xi32>) {
          %a = core.const dense<[1, 2, 3, 4]> : tensor<4xi32>
          %b = core.const dense<[1, 0, 3, 4]> : tensor<4xi32>
          return %a, %b : tensor<4xi32>, tensor<4xi32>
        }",
    );
    assert_ne!(model.subgraphs[0].tensors[0].buffer, model.subgraphs[0].tensors[1].buffer);
}

#[test]
fn progress_adds_up_and_large_packed_weights_reach_the_file() {
    use std::io::Read;
    use std::sync::atomic::{AtomicU64, Ordering};

    let module = module(
        "func.func @f() -> tensor<1000001xi4> {
          %w = core.const dense<-2> : tensor<1000001xi4>
          return %w : tensor<1000001xi4>
        }",
    );
    let (output, mut file, done) = (Output::new(&module).unwrap(), tempfile::tempfile().unwrap(), AtomicU64::new(0));
    output.write(&file, &|size| _ = done.fetch_add(size, Ordering::Relaxed)).unwrap();
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).unwrap();
    assert_eq!((done.into_inner(), bytes.len() as u64), (output.size(), output.size()));
    let weights = &bytes[file::decode(&bytes).unwrap().1[1].clone().unwrap()];
    assert!(weights == [vec![0xee; 500_000], vec![0x0e]].concat());
}

#[test]
fn rewriting_settles() {
    let once = rewritten(&bytes(&module(STATEFUL))).unwrap();
    let graphs =
        |bytes: &[u8]| file::decode(bytes).unwrap().0.subgraphs.into_iter().map(|it| it.operators).collect::<Vec<_>>();
    assert_eq!(graphs(&rewritten(&once).unwrap()), graphs(&once));
}

#[test]
fn damage_is_an_error_or_harmless_but_never_a_panic() {
    let whole = bytes(&module(STATEFUL));
    let mut rng = fastrand::Rng::with_seed(1);
    let mut refused = 0;
    for _ in 0..600 {
        let mut damaged = whole.clone();
        for _ in 0..rng.usize(1..4) {
            damaged[rng.usize(..whole.len())] = rng.choice([0, 1, 2, 127, 128, 255]).unwrap();
        }
        refused += usize::from(rewritten(&damaged).is_err());
    }
    assert!(refused > 100);
    assert!((0..whole.len() - 32).step_by(7).all(|length| rewritten(&whole[..length]).is_err()));
}
