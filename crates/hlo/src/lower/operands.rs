//! Reads operands and attributes that many ops have.

use litesmith_core::{Builder, SourceOp};
use litesmith_ir::{DType, Dim, Result, Value, ensure};
use litesmith_library::{self as library, Formula, build};

/// A list with an entry for each of `rank` axes, which are all `default` if it is left out.
pub fn per_axis(op: &SourceOp, name: &str, rank: usize, default: i64) -> Result<Vec<i64>> {
    let list = op.optional::<Vec<i64>>(name)?.filter(|list| !list.is_empty()).unwrap_or_else(|| vec![default; rank]);
    ensure!(list.len() == rank, "`{name}` needs {rank} entries, and has {}", list.len());
    Ok(list)
}

/// Strides or dilations.
pub fn steps(op: &SourceOp, name: &str, rank: usize) -> Result<Vec<usize>> {
    checked_steps(&per_axis(op, name, rank, 1)?)
}

pub fn checked_steps(steps: &[i64]) -> Result<Vec<usize>> {
    let is_valid = |step: &i64| (1..=i32::MAX.into()).contains(step);
    ensure!(steps.iter().all(is_valid), "a stride or a dilation is out of range: {steps:?}");
    Ok(steps.iter().map(|&step| step as usize).collect())
}

pub fn known_dims(numbers: &[i64]) -> Vec<Dim> {
    numbers.iter().copied().map(Dim::Known).collect()
}

pub fn signed(axes: &[usize]) -> Vec<i64> {
    axes.iter().map(|&axis| axis as i64).collect()
}

pub fn pairs(flat: &[Dim]) -> Vec<[Dim; 2]> {
    flat.as_chunks().0.to_vec()
}

/// The elements of an integer tensor. Those that do not follow from shapes become symbols that `unknown` makes.
fn elements(b: &mut Builder, list: Value, unknown: fn() -> Dim) -> Result<Vec<Dim>> {
    const MAX_LENGTH: usize = 256;
    let count = Dim::product(&b.dims(list)?).size().filter(|&count| count <= MAX_LENGTH && b.dtype(list).is_integer());
    ensure!(count.is_some(), "{} is no list of sizes", b.ty(list));
    let (flat, mut dims) = (b.reshape(list, &[count.unwrap_or(0).into()])?, Vec::new());
    for index in 0..count.unwrap_or(0) {
        let element = b.index(flat, 0, index as i64)?;
        let element = b.cast(element, DType::I32)?;
        dims.push(match b.contents(element) {
            Some([dim]) if dim.is_shape_derived() => dim.clone(),
            _ => {
                let symbol = unknown();
                b.set_contents(element, Some(vec![symbol.clone()]));
                symbol
            }
        });
    }
    Ok(dims)
}

/// The elements of an operand that lists sizes.
pub fn sizes_in(b: &mut Builder, list: Value) -> Result<Vec<Dim>> {
    let sizes = elements(b, list, Dim::fresh)?;
    ensure!(sizes.iter().filter_map(Dim::known).all(|size| size >= 0), "a size is negative: {sizes:?}");
    Ok(sizes)
}

/// The elements of an operand that lists amounts of either sign.
pub fn amounts_in(b: &mut Builder, list: Value) -> Result<Vec<Dim>> {
    elements(b, list, Dim::opaque)
}

/// The result's dimensions: as its type states them, or else as the operand at `index` does.
pub fn result_dims(b: &mut Builder, op: &SourceOp, index: usize) -> Result<Vec<Dim>> {
    let declared = op.result_type(0)?;
    if let Some(shape) = declared.shape() {
        return Ok(shape.into_iter().map(Dim::from).collect());
    }
    ensure!(index < op.items.len(), "this op needs a result of fixed shape, not {declared}");
    let given = sizes_in(b, op.input(index)?)?;
    let Some(stated) = declared.dims else { return Ok(given) };
    ensure!(stated.len() == given.len(), "there are {} sizes for a result of rank {}", given.len(), stated.len());
    Ok(stated.into_iter().zip(given).map(|(stated, given)| if stated.is_known() { stated } else { given }).collect())
}

/// Puts `gaps` cells of `value` between neighbours, and `margins` around them all. A negative margin crops.
pub fn pad(b: &mut Builder, mut x: Value, value: Value, gaps: &[usize], margins: &[[Dim; 2]]) -> Result<Value> {
    let rank = b.rank(x)?;
    ensure!(gaps.len() == rank && margins.len() == rank, "the padding does not fit an operand of rank {rank}");
    let is_moderate = |amount: i64| amount.unsigned_abs() <= i32::MAX as u64;
    ensure!(margins.as_flattened().iter().filter_map(Dim::known).all(is_moderate), "a padding is out of range");
    let value = Some(value).filter(|&value| b.known_scalar(value).is_none_or(|number| number.to_bits() != 0));
    for (axis, &gap) in gaps.iter().enumerate() {
        x = library::spread(b, x, axis, gap, value)?;
    }
    let added: Vec<[Dim; 2]> = margins.iter().map(|both| both.each_ref().map(|amount| amount.maximum(0))).collect();
    let starts: Vec<Dim> = margins.iter().zip(&added).map(|(margin, added)| &added[0] - &margin[0]).collect();
    let sizes: Vec<Dim> = b.dims(x)?.iter().zip(margins).map(|(dim, both)| dim + Dim::sum(both)).collect();
    let padded = b.pad(x, &added, value)?;
    b.slice(padded, &starts, &sizes)
}

/// Emits a formula with one result. It sees half-precision operands as float32, and its result is cast to `dtype`.
pub fn compute(b: &mut Builder, operands: &[Value], dtype: DType, formula: Formula) -> Result<Value> {
    let mut operands = operands.to_vec();
    for x in &mut operands {
        if matches!(b.dtype(*x), DType::F16 | DType::BF16) {
            *x = b.cast(*x, DType::F32)?;
        }
    }
    let result = build(b, &operands, formula)?[0];
    b.cast(result, dtype)
}

/// The operands of a product, in the type in which it sums.
pub fn factors(b: &mut Builder, op: &SourceOp) -> Result<[Value; 2]> {
    let (x, y) = (op.input(0)?, op.input(1)?);
    let dtype = match op.result_dtype(0)? {
        DType::Bool => DType::I32,
        DType::F16 | DType::BF16 if b.dtype(x) == DType::F32 => DType::F32,
        other => other,
    };
    Ok([b.cast(x, dtype)?, b.cast(y, dtype)?])
}
