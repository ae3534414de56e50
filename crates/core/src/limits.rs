//! What keeps a small model from asking for endless time or memory. `docs/limits.md` lists the numbers.

use litesmith_ir::{Attr, Constant, CoreOp, DType, Module, OpKind, Result, Type, ensure};
use rustc_hash::FxHashSet;

const MAX_RANK: usize = 64;
const MAX_NODES: usize = 1 << 24;
/// Inlining calls and trying loops again may lower this many ops, and [`GROWTH`] more for each that the source has.
const FREE_STEPS: usize = 1 << 20;
/// Folding may go through this many elements, and [`GROWTH`] more for each that the source stores.
const FREE_FOLDING: usize = 1 << 26;
const GROWTH: usize = 8;
/// Lowerings and rewrites may build this many ops, with those that they drop again, and some more for each source op.
const FREE_BUILT: usize = 1 << 20;
const BUILT_FOR_EACH: usize = 256;
/// Constants that are one number, repeated, may fill this many bytes.
const MAX_REPEATED_BYTES: u64 = 4 << 30;
/// What a repeated string counts as. Unlike numbers, strings are held in memory.
const STRING_BYTES: u64 = 256;

pub(crate) fn check_rank(ty: &Type) -> Result<()> {
    let rank = ty.rank().unwrap_or(0);
    ensure!(rank <= MAX_RANK, "a tensor has rank {rank}, past the limit of {MAX_RANK}");
    Ok(())
}

pub(crate) fn check_room(module: &Module) -> Result<()> {
    let most = module.most_ops.unwrap_or(usize::MAX);
    ensure!(module.op_capacity() <= most, "spelled out in LiteRT's ops, the model is past the limit of {most} ops");
    Ok(())
}

/// Whether folding may go through this many more elements. If so, they are counted.
pub fn may_fold(module: &mut Module, elements: usize) -> bool {
    let left = module.folding_room.unwrap_or(FREE_FOLDING).checked_sub(elements);
    module.folding_room = left.or(module.folding_room);
    left.is_some()
}

/// What the lowering of a source may take.
pub(crate) struct Allowance {
    pub steps: usize,
    pub folding: usize,
    pub built: usize,
}

impl Allowance {
    pub fn of(source: &Module) -> Result<Allowance> {
        let ops = source.all_ops();
        ensure!(ops.len() <= MAX_NODES, "the model has {} nodes, past the limit of {MAX_NODES}", ops.len());
        let mut constants: Vec<&Constant> = source.variables.iter().flat_map(|variable| &variable.initial).collect();
        for &op in &ops {
            match source.kind(op) {
                OpKind::Core(CoreOp::Const { value }) => constants.push(value),
                OpKind::Core(_) => {}
                OpKind::Source(kind) => kind.attrs.iter().for_each(|(_, attr)| gather(attr, &mut constants)),
            }
        }
        let (repeated, stored): (Vec<_>, Vec<_>) = constants.into_iter().partition(|it| it.is_repetition());
        let width = |dtype: DType| if dtype == DType::String { STRING_BYTES } else { dtype.size().max(1) as u64 };
        let bytes = |constant: &Constant| (constant.len() as u64).saturating_mul(width(constant.dtype()));
        let repeated = FxHashSet::from_iter(repeated).into_iter().map(bytes).fold(0, u64::saturating_add);
        ensure!(
            repeated <= MAX_REPEATED_BYTES,
            "constants that repeat one number would fill {repeated} bytes, past the limit of 4 GiB"
        );
        let stored = stored.into_iter().map(Constant::len).fold(0, usize::saturating_add);
        let folding = stored.saturating_mul(GROWTH).saturating_add(FREE_FOLDING);
        Ok(Allowance {
            steps: FREE_STEPS + GROWTH * ops.len(),
            folding,
            built: FREE_BUILT + BUILT_FOR_EACH * ops.len(),
        })
    }
}

fn gather<'a>(attr: &'a Attr, constants: &mut Vec<&'a Constant>) {
    match attr.plain() {
        Attr::Tensor(constant) => constants.push(constant),
        Attr::List(items) => items.iter().for_each(|item| gather(item, constants)),
        Attr::Dict(attrs) => attrs.iter().for_each(|(_, item)| gather(item, constants)),
        _ => {}
    }
}
