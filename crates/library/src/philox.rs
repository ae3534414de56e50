//! The Philox 4x32-10 generator in uint32 arithmetic, for random numbers that are a pure function of their key.

use litesmith_ir::{Binary, DType, Dim, Tensor};

use crate::{Expr, dims};

/// For words 2 and 0.
const MULTIPLIERS: [u32; 2] = [0xCD9E_8D57, 0xD251_1F53];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
const ROUNDS: usize = 10;

/// `uint32[blocks, 4]`: the output for `key[2]` at `counter[4]` and its successors. Low words come first.
pub fn philox<'a>(mut key: Expr<'a>, counter: Expr<'a>, blocks: &Dim) -> Expr<'a> {
    let [multipliers, key_steps] = [MULTIPLIERS, KEY_STEPS].map(|pair| key.scope().constant(Tensor::vector(pair)));
    let words = successors(counter, blocks);
    // Both halves of a round are done at once, on words 0 and 2 and on words 1 and 3.
    let (mut even, mut odd) = (words[0].stack(&[words[2]], 1), words[1].stack(&[words[3]], 1));
    for _ in 0..ROUNDS {
        let crossed = even.reverse(1);
        even = high_product(crossed, multipliers).binary(Binary::Xor, odd).binary(Binary::Xor, key);
        odd = crossed * multipliers;
        key = key + key_steps;
    }
    even.stack(&[odd], 2).reshape(&dims![blocks, 4])
}

/// The four words of each of `count` consecutive 128-bit numbers.
fn successors<'a>(first: Expr<'a>, count: &Dim) -> [Expr<'a>; 4] {
    let mut carry = first.scope().iota(count).cast(DType::U32);
    [0, 1, 2, 3].map(|index| {
        let word = first.at(0, index);
        let sum = word + carry;
        carry = sum.less(word).cast(DType::U32);
        sum
    })
}

/// The upper 32 bits of each product, by long multiplication in 16-bit digits.
fn high_product<'a>(x: Expr<'a>, y: Expr<'a>) -> Expr<'a> {
    let upper = |x: Expr<'a>| x.binary(Binary::ShiftRight, x.number(16.0));
    let digits = |x: Expr<'a>| {
        let high = upper(x);
        (high, x - high * (1 << 16))
    };
    let ((x_high, x_low), (y_high, y_low)) = (digits(x), digits(y));
    let (carry, middle) = digits(x_high * y_low + upper(x_low * y_low));
    x_high * y_high + carry + upper(x_low * y_high + middle)
}
