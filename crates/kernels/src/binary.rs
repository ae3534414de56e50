//! Functions of the elements at one position in several tensors, which broadcast.

use crate::machine::{GRAIN, for_chunks, vectorized};
use crate::{Clamp, Spread};

/// One thread's loop, over slices of one length.
pub type Loop<T> = fn(&[f32], &[f32], &mut [T]);

/// Repeated operands are laid out in blocks of this many elements, which stay in the nearest cache.
const BLOCK: usize = 1024;

/// Takes a block's position, its two operands, and its part of the result.
type BlockWork<'a, T> = &'a (dyn Fn(usize, &[f32], &[f32], &mut [T]) + Sync);

/// Works on all blocks in parallel.
fn for_blocks<T: Send>([a, b]: [&Spread<f32>; 2], out: &mut [T], work: BlockWork<T>) {
    for_chunks(out, GRAIN, &|index, out| {
        let (mut left, mut right) = ([0.0; BLOCK], [0.0; BLOCK]);
        for (start, out) in (index * GRAIN..).step_by(BLOCK).zip(out.chunks_mut(BLOCK)) {
            work(start, a.read(start, &mut left[..out.len()]), b.read(start, &mut right[..out.len()]), out);
        }
    });
}

pub fn apply(function: Loop<f32>, operands: [&Spread<f32>; 2], clamp: Clamp, out: &mut [f32]) {
    for_blocks(operands, out, &|_, a, b, out| {
        function(a, b, out);
        if clamp != Clamp::NONE {
            vectorized(
                #[inline(always)]
                || out.iter_mut().for_each(|x| *x = clamp.apply(*x)),
            );
        }
    });
}

pub fn compare(function: Loop<bool>, operands: [&Spread<f32>; 2], out: &mut [bool]) {
    for_blocks(operands, out, &|_, a, b, out| function(a, b, out));
}

pub fn select(condition: &Spread<bool>, operands: [&Spread<f32>; 2], out: &mut [f32]) {
    for_blocks(operands, out, &|start, a, b, out| {
        let mut buffer = [false; BLOCK];
        let condition = condition.read(start, &mut buffer[..out.len()]);
        for ((out, &first), (&a, &b)) in out.iter_mut().zip(condition).zip(a.iter().zip(b)) {
            *out = if first { a } else { b };
        }
    });
}

macro_rules! loops {
    ($($name:ident -> $result:ty: |$a:ident, $b:ident| $body:expr,)*) => {$(
        pub fn $name(a: &[f32], b: &[f32], out: &mut [$result]) {
            vectorized(
                #[inline(always)]
                || {
                    for (out, (&$a, &$b)) in out.iter_mut().zip(a.iter().zip(b)) {
                        *out = $body;
                    }
                },
            );
        }
    )*};
}

loops! {
    add -> f32: |a, b| a + b,
    sub -> f32: |a, b| a - b,
    mul -> f32: |a, b| a * b,
    div -> f32: |a, b| a / b,
    pow -> f32: |a, b| a.powf(b),
    squared_difference -> f32: |a, b| (a - b) * (a - b),
    maximum -> f32: |a, b| if a > b || a.is_nan() { a } else { b },
    minimum -> f32: |a, b| if a < b || a.is_nan() { a } else { b },
    prelu -> f32: |a, b| if a > 0.0 { a } else { a * b },
    equal -> bool: |a, b| a == b,
    less -> bool: |a, b| a < b,
    less_equal -> bool: |a, b| a <= b,
}
