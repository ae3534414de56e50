//! Motifs with branches, loops and a variable.

use litesmith_core::Regions;
use litesmith_ir::{CoreOp, Reduction, Result, Value, ensure};

use crate::program::{Motif, Program, VARIABLE};

pub const MOTIFS: &[Motif] = &[branch, repeat, read, read, write];

/// Grows a region's own ops on `x`, and hands back a value of its shape.
fn inside(p: &mut Program, x: Value) -> Value {
    let (outer, steps) = (p.pool.len(), p.rng.usize(..4));
    p.depth += 1;
    p.grow(x, steps);
    p.depth -= 1;
    let result = p.peer(x);
    p.pool.truncate(outer);
    result
}

fn total(p: &mut Program, x: Value) -> Result<Value> {
    let axes: Vec<i64> = (0..p.b.rank(x)? as i64).collect();
    p.b.reduce(Reduction::Max, x, &axes, false)
}

fn branch(p: &mut Program, x: Value) -> Result<Value> {
    ensure!(p.depth < 2, "deep enough");
    let bound = p.pick(&[0.0, 1.9, 9.0]);
    let condition = total(p, p.pool[0]).and_then(|greatest| p.b.greater(greatest, bound))?;
    let side = |p: &mut Program| Ok(vec![inside(p, x), inside(p, x)]);
    let results = p.if_else(condition, side, side)?;
    p.pool.push(results[0]);
    Ok(results[1])
}

fn repeat(p: &mut Program, x: Value) -> Result<Value> {
    ensure!(p.depth < 2, "deep enough");
    let (count, other) = (p.rng.i64(0..3), p.peer(x));
    let count = p.b.int(count);
    let results = p.for_loop(count, &[x, other], |p, _, values| {
        p.pool.extend(values);
        let next = values.iter().map(|&value| inside(p, value)).collect();
        p.pool.truncate(p.pool.len() - values.len());
        Ok(next)
    })?;
    Ok(p.pick(&results))
}

fn read(p: &mut Program, x: Value) -> Result<Value> {
    let remembered = p.b.emit(CoreOp::ReadVariable { name: VARIABLE.into() }, &[])?;
    p.b.add(x, remembered)
}

fn write(p: &mut Program, x: Value) -> Result<Value> {
    let greatest = total(p, x).and_then(|greatest| p.b.tanh(greatest))?;
    p.b.emit_many(CoreOp::AssignVariable { name: VARIABLE.into() }, &[greatest]).map(|_| x)
}
