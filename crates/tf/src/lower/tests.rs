//! Whatever operands and attributes a file gives an op, its rule answers with a result or an error.

use std::panic::{AssertUnwindSafe, catch_unwind};

use fastrand::Rng;
use litesmith_core::{Builder, Item, Rule, SourceOp};
use litesmith_ir::{Attr, Attrs, DType, Dim, Location, Module, OpKind, Tensor, Type, Value};

use super::DIALECT;

const TRIALS: usize = 4;
const MOST_OPERANDS: usize = 7;

fn pick<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())].clone()
}

fn dtype(rng: &mut Rng) -> DType {
    use DType::*;
    pick(rng, &[F32, F32, F32, F32, I32, I32, I32, I32, I64, U8, Bool, C64, String])
}

fn integer(rng: &mut Rng) -> i64 {
    pick(rng, &[0, 0, 1, 1, 1, 1, 2, 2, 3, -1, -1, -5, i64::MAX, i64::MIN])
}

fn attributes(rng: &mut Rng) -> Attrs {
    let mut attrs = Attrs::default();
    let numbers =
        "axis batch_dims block_size k num_bits seq_dim begin_mask ellipsis_mask new_axis_mask shrink_axis_mask";
    numbers.split(' ').for_each(|name| attrs.set(name, integer(rng)));
    for name in ["strides", "dilations", "ksize", "explicit_paddings", "squeeze_dims"] {
        let length = pick(rng, &[0, 4, 4, 4, 5, 8]);
        attrs.set(name, (0..length).map(|_| if rng.u8(..4) == 0 { integer(rng) } else { 1 }).collect::<Vec<_>>());
    }
    let words: [(&str, &[&str]); 4] = [
        ("padding", &["SAME", "VALID", "EXPLICIT"]),
        ("data_format", &["NHWC", "NCHW"]),
        ("mode", &["REFLECT", "SCALED"]),
        ("equation", &["ij,jk->ik", "...ii->i...", "i,...->ii", "->"]),
    ];
    words.iter().for_each(|(name, choices)| attrs.set(*name, pick(rng, choices)));
    attrs.with("dimension_numbers", Attr::String(Vec::new()))
}

/// A constant, or an argument whose sizes or rank may be open.
fn operand(b: &mut Builder, rng: &mut Rng) -> Value {
    let (dtype, rank) = (dtype(rng), pick(rng, &[0, 0, 1, 1, 1, 2, 2, 3, 4, 4]));
    let shape: Vec<usize> = (0..rank).map(|_| pick(rng, &[0, 1, 2, 2, 2, 4])).collect();
    let ty = match rng.u8(..8) {
        0..3 if dtype.is_numeric() => {
            let values: Vec<i64> = (0..shape.iter().product()).map(|_| rng.i64(-2..4)).collect();
            return b.constant(Tensor::from_i64s(dtype, shape, &values));
        }
        3 => Type::unranked(dtype),
        4 => Type::new(dtype, shape.iter().map(|_| Dim::fresh()).collect::<Vec<_>>()),
        _ => Type::fixed(dtype, &shape),
    };
    let block = b.new_block([ty]);
    b.arguments(block)[0]
}

fn lower_at_random(name: &str, rule: &Rule, count: usize, rng: &mut Rng) {
    let (mut module, attrs) = (Module::default(), attributes(rng));
    let (block, results) = (module.new_block([]), (0..rng.usize(1..4)).map(|_| Type::unranked(dtype(rng))).collect());
    let id = module.append(block, OpKind::source(name, Attrs::default()), &[], results, Location::Unknown);
    let mut b = Builder::new(Module::default());
    let items = (0..count).map(|_| Item::Tensor(operand(&mut b, rng))).collect();
    _ = rule.apply_to_tensors(&mut b, &SourceOp { module: &module, id, name, attrs: &attrs, items });
}

#[test]
fn no_rule_panics() {
    let survives = |(name, rule): &(&str, &Rule)| {
        let mut rng = Rng::with_seed(name.bytes().map(u64::from).sum());
        let mut counts = (0..TRIALS).flat_map(|_| 0..=MOST_OPERANDS);
        counts.all(|count| catch_unwind(AssertUnwindSafe(|| lower_at_random(name, rule, count, &mut rng))).is_ok())
    };
    let panicked: Vec<&str> = DIALECT.ops().filter(|op| !survives(op)).map(|(name, _)| name).collect();
    assert_eq!(panicked, [""; 0]);
}
