//! The Philox 4x32-10 generator in uint32 arithmetic, for random numbers that are a pure function of their key.

use litesmith_core::Builder;
use litesmith_ir::{Binary, DType, Dim, Result, Tensor, Value};

const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
const ROUNDS: usize = 10;

/// `uint32[blocks, 4]`: the output for `key[2]` at `counter[4]` and its successors. Low words come first.
pub fn philox(b: &mut Builder, mut key: Value, counter: Value, blocks: &Dim) -> Result<Value> {
    let words = successors(b, counter, blocks)?;
    // Both halves of a round are done at once, on words 0 and 2 and on words 1 and 3.
    let (mut even, mut odd) = (b.pack(&[words[0], words[2]], 1)?, b.pack(&[words[1], words[3]], 1)?);
    // Each product goes to the other half, so the factors change places first.
    let swapped = [MULTIPLIERS[1], MULTIPLIERS[0]];
    let (multipliers, key_steps) = (b.constant(Tensor::vector(swapped)), b.constant(Tensor::vector(KEY_STEPS)));
    for _ in 0..ROUNDS {
        let crossed = b.reverse(even, &[1])?;
        let high = high_product(b, crossed, swapped)?;
        let mixed = b.xor(high, odd)?;
        (even, odd) = (b.xor(mixed, key)?, b.mul(crossed, multipliers)?);
        key = b.add(key, key_steps)?;
    }
    let interleaved = b.pack(&[even, odd], 2)?;
    b.reshape(interleaved, &[blocks.clone(), 4.into()])
}

/// The four words of each of `count` consecutive 128-bit numbers.
fn successors(b: &mut Builder, first: Value, count: &Dim) -> Result<Vec<Value>> {
    let steps = b.iota(count)?;
    let mut carry = b.cast(steps, DType::U32)?;
    let next_word = |index| {
        let word = b.index(first, 0, index)?;
        let sum = b.add(word, carry)?;
        let wrapped = b.less(sum, word)?;
        carry = b.cast(wrapped, DType::U32)?;
        Ok(sum)
    };
    (0..4).map(next_word).collect()
}

/// The upper 32 bits of each product, by long multiplication in 16-bit digits.
fn high_product(b: &mut Builder, x: Value, factors: [u32; 2]) -> Result<Value> {
    let [x_high, x_low] = digits(b, x)?;
    let factors = b.constant(Tensor::vector(factors));
    let [y_high, y_low] = digits(b, factors)?;
    let lowest = b.mul(x_low, y_low)?;
    let [carry, _] = digits(b, lowest)?;
    let first = multiply_add(b, x_high, y_low, carry)?;
    let [first_carry, first_rest] = digits(b, first)?;
    let second = multiply_add(b, x_low, y_high, first_rest)?;
    let [second_carry, _] = digits(b, second)?;
    let highest = multiply_add(b, x_high, y_high, first_carry)?;
    b.add(highest, second_carry)
}

fn multiply_add(b: &mut Builder, x: Value, y: Value, addend: Value) -> Result<Value> {
    let product = b.mul(x, y)?;
    b.add(product, addend)
}

/// The upper and the lower 16 bits.
fn digits(b: &mut Builder, x: Value) -> Result<[Value; 2]> {
    let high = b.binary(Binary::ShiftRight, x, 16)?;
    let rounded = b.mul(high, 1 << 16)?;
    Ok([high, b.sub(x, rounded)?])
}
