//! Branches and loops, whether they name functions or hold regions.

mod carried;
mod loops;

use litesmith_core::{Builder, Item, Lowering, Regions, Rule, SourceOp};
use litesmith_ir::{BlockId, DType, Dim, Result, Tensor, Value, ensure, error};

use super::plumbing::call;
use crate::conventions::declared_dims;
use carried::{Carried, Packed};

const ONE_RANK: &str =
    "a value has the same rank on every path, and which variable or table is meant does not depend on it";

pub(super) const RULES: &[Rule] = &[
    Rule::structural("If StatelessIf IfRegion", |cx, op| {
        let [then, otherwise] = bodies(op, ["then_branch", "else_branch"])?;
        let (condition, arguments) = (truth(cx, op.input(0)?)?, &op.items[1..]);
        branch(cx, condition, &|cx| then.run(cx, arguments), &|cx| otherwise.run(cx, arguments))
    })
    .transparent()
    .limits(ONE_RANK),
    Rule::structural("Case StatelessCase CaseRegion", case).transparent().limits(ONE_RANK),
    Rule::structural("While StatelessWhile WhileRegion", |cx, op| {
        loops::repeat(cx, bodies(op, ["cond", "body"])?, &op.items)
    })
    .transparent()
    .limits(ONE_RANK),
    // What one branch gives in place of a value that only the other computes. Nothing reads it.
    Rule::one("FakeParam", |b, op| {
        let sizes = declared_dims(op.attrs, "shape").unwrap_or_default().into_iter().map(|dim| dim.size().unwrap_or(0));
        let dtype = op.result_dtype(0)?;
        ensure!(dtype.is_numeric(), "a stand-in of the type {dtype} is not supported");
        let zero = b.zero(dtype);
        b.broadcast_to(zero, &Vec::from_iter(sizes.map(Dim::from)))
    }),
    Rule::one("ToBool", |b, op| truth(b, op.input(0)?)),
];

enum Body {
    Function(String),
    Region(BlockId),
}

impl Body {
    fn run(&self, cx: &mut Lowering, arguments: &[Item]) -> Result<Vec<Item>> {
        match self {
            Body::Function(name) => call(cx, name, arguments),
            Body::Region(block) => cx.lower_block(*block, arguments),
        }
    }
}

/// An op's two regions, or the functions that these attributes name.
fn bodies(op: &SourceOp, attributes: [&str; 2]) -> Result<[Body; 2]> {
    let body = |index: usize| match op.name.ends_with("Region") {
        true => op.region(index).map(Body::Region),
        false => op.get(attributes[index]).map(Body::Function),
    };
    Ok([body(0)?, body(1)?])
}

/// As in Python: a scalar is true unless it is zero or empty, and any other tensor unless it has no elements.
fn truth(b: &mut Builder, x: Value) -> Result<Value> {
    let dims = b.ty(x).dims.clone();
    match (b.dtype(x), dims) {
        (_, Some(dims)) if !dims.is_empty() => {
            let count = b.dim_value(&Dim::product(&dims))?;
            b.greater(count, 0)
        }
        (DType::Bool, _) => b.reshape(x, &[]),
        (dtype, _) => {
            let (x, zero) = (b.reshape(x, &[])?, b.constant(Tensor::zeros(dtype, [])));
            b.not_equal(x, zero)
        }
    }
}

type Arm<'a> = &'a dyn Fn(&mut Lowering) -> Result<Vec<Item>>;

/// Lowers both arms before it decides in what form each result leaves them.
fn branch(cx: &mut Lowering, condition: Value, then: Arm, otherwise: Arm) -> Result<Vec<Item>> {
    if let Some(known) = cx.known_scalar(condition) {
        return if known != 0.0 { then(cx) } else { otherwise(cx) };
    }
    let mut lower = |arm: Arm| {
        let mut items = Vec::new();
        let block = cx.region(Vec::new(), |cx, _| arm(cx).map(|results| items = results).map(|()| Vec::new()))?;
        Ok::<_, litesmith_ir::Diagnostic>((block, items))
    };
    let ((then, first), (otherwise, second)) = (lower(then)?, lower(otherwise)?);
    ensure!(first.len() == second.len(), "the branches give {} and {} results", first.len(), second.len());
    let forms = first.iter().zip(&second).map(|(first, second)| Carried::of(cx, first, second));
    let forms = forms.collect::<Result<Vec<_>>>()?;
    let mut packed = None;
    for (block, items) in [(otherwise, second), (then, first)] {
        cx.extend_region(block, |cx, _| Ok(packed.insert(Packed::new(cx, &forms, &items)?).values()))?;
    }
    let results = cx.if_of_regions(condition, then, otherwise)?;
    Ok(packed.map_or_else(Vec::new, |packed| packed.unpack(&results)))
}

/// An index that is out of range chooses the last branch.
fn case(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let bodies: Vec<Body> = match op.name {
        "CaseRegion" => op.module.regions(op.id).iter().copied().map(Body::Region).collect(),
        _ => op.get::<Vec<String>>("branches")?.into_iter().map(Body::Function).collect(),
    };
    let last = bodies.len().checked_sub(1).ok_or_else(|| error!("this op has no branches"))?;
    let index = cx.reshape(op.input(0)?, &[])?;
    let is_negative = cx.less(index, 0)?;
    let index = cx.select(is_negative, last as i64, index)?;
    bisect(cx, index, 0, &bodies, &op.items[1..])
}

/// Chooses among `bodies`, of which the first has the number `first`.
fn bisect(cx: &mut Lowering, index: Value, first: usize, bodies: &[Body], arguments: &[Item]) -> Result<Vec<Item>> {
    if let [only] = bodies {
        return only.run(cx, arguments);
    }
    let (lower, upper) = bodies.split_at(bodies.len() / 2);
    let middle = first + lower.len();
    let is_lower = cx.less(index, middle as i64)?;
    branch(cx, is_lower, &|cx| bisect(cx, index, first, lower, arguments), &|cx| {
        bisect(cx, index, middle, upper, arguments)
    })
}
