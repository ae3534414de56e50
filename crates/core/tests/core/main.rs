mod building;
mod inference;
mod lowering;
mod rewriting;

use litesmith_core::Builder;
use litesmith_ir::{BlockId, DType, Dim, Module, Type, Value};

/// A builder inside a new block with float arguments of these dimensions.
fn builder_with<const N: usize>(dims: [&[Dim]; N]) -> (Builder, BlockId, [Value; N]) {
    let mut b = Builder::new(Module::default());
    let block = b.new_block(dims.map(|dims| Type::new(DType::F32, dims)));
    b.insert_at_end(block);
    let arguments = b.arguments(block).try_into().unwrap();
    (b, block, arguments)
}

fn op_names(module: &Module, block: BlockId) -> Vec<&'static str> {
    module.walk(block).into_iter().filter_map(|op| Some(module.core_op(op)?.name())).collect()
}
