//! Using the whole processor: its cores, and its widest vectors.

use std::cell::Cell;

use rten_simd::{Isa, SimdOp};

/// The least work that is worth handing to another thread, in elements.
pub const GRAIN: usize = 1 << 14;

/// Calls `work(index, chunk)` on every chunk of `size` elements, in parallel.
pub fn for_chunks<T: Send>(data: &mut [T], size: usize, work: &(dyn Fn(usize, &mut [T]) + Sync)) {
    fn halve<T: Send>(first: usize, data: &mut [T], size: usize, work: &(dyn Fn(usize, &mut [T]) + Sync)) {
        let count = data.len().div_ceil(size);
        if count == 1 {
            return work(first, data);
        }
        let (left, right) = data.split_at_mut(count / 2 * size);
        rayon::join(|| halve(first, left, size, work), || halve(first + count / 2, right, size, work));
    }
    if !data.is_empty() {
        halve(0, data, size, work);
    }
}

/// Calls `work(first_row, rows)` on groups of rows of `width` elements, in parallel. One row takes `cost` steps.
pub fn for_rows(data: &mut [f32], width: usize, cost: usize, work: &(dyn Fn(usize, &mut [f32]) + Sync)) {
    let rows = GRAIN.div_ceil(cost.max(1));
    for_chunks(data, rows * width, &|index, chunk| work(index * rows, chunk));
}

/// Runs `work` compiled for the vectors that this processor has. Only code that is inlined into it gains, so the
/// closure and the functions that it calls are marked `#[inline(always)]`.
#[inline(always)]
pub fn vectorized(work: impl FnOnce()) {
    struct Work<F>(F);

    impl<F: FnOnce()> SimdOp for Work<F> {
        type Output = ();

        #[inline(always)]
        fn eval<I: Isa>(self, _: I) {
            (self.0)();
        }
    }

    Work(work).dispatch();
}

/// Lends `len` floats of any value, which this thread keeps for the next call.
pub fn with_scratch(len: usize, work: &mut dyn FnMut(&mut [f32])) {
    thread_local!(static SCRATCH: Cell<Vec<f32>> = const { Cell::new(Vec::new()) });
    // It is taken rather than borrowed: while `work` waits for other threads, this one may start another task.
    let mut scratch = SCRATCH.take();
    scratch.resize(len.max(scratch.len()), 0.0);
    work(&mut scratch[..len]);
    SCRATCH.set(scratch);
}
