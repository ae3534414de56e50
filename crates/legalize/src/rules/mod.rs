//! Ways to write an op in other ops.

pub mod carriers;
mod complex;
pub mod elementwise;
pub mod empty;
pub mod floats;
pub mod indexing;
pub mod integers;
pub mod layers;
pub mod lookup;
pub mod movement;
mod per_axis;
mod products;
pub mod quantized;
pub mod ranks;
pub mod strings;

use litesmith_core::Miss;
use litesmith_ir::Value;

use crate::check::Cause;
use crate::fit::Fitter;
use crate::node::Node;

/// What stands in for each result of a node.
pub type Attempt = Result<Vec<Value>, Miss>;

/// Builds the same results from other ops, whether the target has those or not, and changes nothing else.
pub type Rule = fn(&mut Fitter, &Node) -> Attempt;

/// A rule's condition.
pub fn when(holds: bool) -> Result<(), Miss> {
    if holds { Ok(()) } else { Err(Miss::NoMatch) }
}

/// A rule's need of something that may not be known.
fn known<T>(fact: Option<T>) -> Result<T, Miss> {
    fact.ok_or(Miss::NoMatch)
}

const OTHER_DTYPE: &[Rule] = &[
    floats::in_float32,
    elementwise::unfuse_integers,
    elementwise::on_booleans,
    carriers::in_kernel_type,
    complex::by_parts,
    strings::by_position,
    carriers::in_machine_type,
    integers::unsigned_64,
    integers::cast_unsigned_64,
    integers::divide_64,
    integers::bitwise,
    integers::shift,
    integers::select_by_arithmetic,
    products::in_float,
    products::multiply_and_sum,
];

const OTHER_RANK: &[Rule] = &[
    ranks::of_scalar,
    ranks::elementwise,
    ranks::transpose,
    ranks::reduce,
    ranks::along_axis,
    ranks::along_last_axis,
    ranks::matmul,
    per_axis::few_axes_at_a_time,
];

const OTHER_OPS: &[Rule] = &[
    movement::as_reshape,
    movement::unpack_by_split,
    movement::pack_by_concat,
    movement::broadcast_by_tile,
    movement::tile_by_broadcast,
    movement::reverse_by_slice,
    movement::strided_as_slice,
    movement::blocks_by_transpose,
    elementwise::unary,
    elementwise::binary,
    elementwise::fake_quant,
    indexing::gather_by_slice,
    indexing::nearest_by_position,
    indexing::one_hot,
    indexing::where_nonzero,
    indexing::arg_reduce,
    indexing::reduce_booleans,
    indexing::segment_sum_by_scatter,
    indexing::segments_by_mask,
    layers::normalization,
    layers::pool,
    layers::resize_in_float,
    layers::conv_by_planes,
    layers::conv_by_groups,
    layers::with_bias,
    lookup::by_arithmetic,
    quantized::fold_dequantize,
    elementwise::unfuse,
];

/// The rules that may help, the leanest first.
pub fn for_cause(cause: &Cause, is_quantized: bool) -> Vec<Rule> {
    match cause {
        Cause::OpenShape | Cause::Empty => Vec::new(),
        Cause::IndexType => vec![carriers::int32_indices],
        Cause::Quirk(_) | Cause::Rank(_) | Cause::Quantization | Cause::Operator | Cause::Version if is_quantized => {
            vec![movement::as_reshape, quantized::fold_dequantize, quantized::in_float]
        }
        Cause::Quirk(quirk) => quirk.rules.to_vec(),
        Cause::Rank(_) => [OTHER_RANK, OTHER_OPS].concat(),
        Cause::Version => [OTHER_DTYPE, OTHER_RANK, OTHER_OPS].concat(),
        Cause::Operator | Cause::DType | Cause::Quantization => [OTHER_DTYPE, OTHER_OPS].concat(),
    }
}
