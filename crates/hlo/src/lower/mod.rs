//! What the ops of StableHLO, MHLO and CHLO mean, in core ops. The three dialects share their rules.

mod bits;
mod body;
mod broadcast;
mod calls;
mod chlo;
mod control;
mod convolution;
mod elementwise;
mod erfc;
mod indexing;
mod movement;
mod numerics;
mod operands;
mod pooling;
mod reduce;
mod scatter;
mod sort;
mod window;

use litesmith_core::{Dialect, Item, Lowering, Rule, SourceOp};
use litesmith_ir::{Diagnostic, Module, OpId, Result, error};

/// The rules of a dialect: those of StableHLO, and more.
macro_rules! stablehlo_and {
    ($($more:expr),*) => {
        &[
            bits::RULES, broadcast::RULES, calls::RULES, control::RULES, convolution::RULES, elementwise::RULES,
            indexing::RULES, movement::RULES, numerics::RULES, reduce::RULES, scatter::RULES, sort::RULES,
            window::RULES, $($more),*
        ]
    };
}

pub const STABLEHLO: Dialect =
    Dialect { prepare: refuse_quantized_arithmetic, ..dialect("stablehlo", stablehlo_and!()) };
pub const MHLO: Dialect = dialect("mhlo", stablehlo_and!(chlo::SHARED_WITH_MHLO, MHLO_ONLY));
pub const CHLO: Dialect = dialect("chlo", &[chlo::SHARED_WITH_MHLO, chlo::ELEMENTWISE, chlo::OTHERS]);

const MHLO_ONLY: &[Rule] = &[Rule::one("copy", |_, op| op.input(0)), Rule::many("topk", sort::top_k)];

const fn dialect(prefix: &'static str, rules: &'static [&'static [Rule]]) -> Dialect {
    Dialect { prefix, rules, fallback, is_pure, prepare: |_| Ok(()) }
}

/// The name of an op of one of the three dialects, without that.
fn name_of(module: &Module, op: OpId) -> Option<&str> {
    let (dialect, name) = module.source_op(op)?.name.split_once('.')?;
    matches!(dialect, "stablehlo" | "mhlo" | "chlo").then_some(name)
}

fn find_rule(tables: &'static [&'static [Rule]], name: &str) -> Option<&'static Rule> {
    tables.iter().copied().flatten().find(|rule| rule.names().any(|own| own == name))
}

/// The rules that compute each element from those at its place, and whose operands may broadcast.
const ELEMENTWISE: &[&[Rule]] = &[elementwise::RULES, bits::RULES, chlo::SHARED_WITH_MHLO, chlo::ELEMENTWISE];

fn is_elementwise(name: &str) -> bool {
    find_rule(ELEMENTWISE, name).is_some()
}

fn talks_to_the_host(name: &str) -> bool {
    matches!(name, "infeed" | "outfeed" | "send" | "recv")
}

fn is_pure(module: &Module, op: OpId) -> bool {
    !name_of(module, op).is_some_and(talks_to_the_host)
}

fn fallback(_: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let is_collective = ["all_", "collective_", "reduce_scatter"].iter().any(|start| op.name.starts_with(start));
    Err(match op.name {
        _ if is_collective => op.unsupported().note("it needs several devices; export the function for one"),
        "rng_bit_generator" => {
            op.unsupported().note("JAX's default `threefry2x32` keys convert, and `rbg` keys do not")
        }
        _ => op.unsupported(),
    })
}

/// The rules take no heed of scales, so no quantized tensor may reach one that is not written for it.
fn refuse_quantized_arithmetic(cx: &mut Lowering) -> Result<()> {
    let module = cx.source;
    let refusal = |op: OpId| {
        let name = name_of(module, op)?;
        let is_allowed = matches!(name, "constant" | "uniform_quantize" | "uniform_dequantize" | "return");
        let mut values = module.operands(op).iter().chain(module.results(op));
        (!is_allowed && values.any(|&value| module.ty(value).is_quantized())).then(|| {
            error!("`{name}` is not supported on quantized tensors")
                .at(module.location(op))
                .help("export the model in floats, and quantize it with `--quantize`")
        })
    };
    Diagnostic::all(module.all_ops().into_iter().filter_map(refusal))
}
