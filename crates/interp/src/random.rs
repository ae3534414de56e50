//! Random ops. With seeds, they give the numbers that LiteRT gives.

use litesmith_core::eval;
use litesmith_ir::{CoreOp, DType, Distribution, OpId, Result, Tensor, bail, ensure, error};
use rustc_hash::FxHashMap;

/// Philox 4x32-10, from Salmon and others, "Parallel random numbers: as easy as 1, 2, 3".
#[derive(Clone, Copy)]
struct Philox {
    key: u64,
    counter: u128,
}

impl Philox {
    fn next_block(&mut self) -> [u32; 4] {
        let mut words = [0, 32, 64, 96].map(|shift| (self.counter >> shift) as u32);
        let mut key = [self.key as u32, (self.key >> 32) as u32];
        self.counter = self.counter.wrapping_add(1);
        for _ in 0..10 {
            let (first, second) = (0xD251_1F53 * u64::from(words[0]), 0xCD9E_8D57 * u64::from(words[2]));
            let high = |product: u64| (product >> 32) as u32;
            words = [high(second) ^ words[1] ^ key[0], second as u32, high(first) ^ words[3] ^ key[1], first as u32];
            key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
        }
        words
    }

    fn words(&mut self) -> impl Iterator<Item = u32> {
        std::iter::repeat_with(|| self.next_block()).flatten()
    }
}

/// The generator of each op that has run.
#[derive(Default)]
pub(crate) struct Generators(FxHashMap<OpId, Philox>);

impl Generators {
    /// An op without seeds is seeded by its place in the module, so that a run can be repeated.
    fn of(&mut self, op: OpId, seeds: [i64; 2]) -> &mut Philox {
        let [key, stream] = if seeds == [0, 0] { [op.index() as u64, u64::MAX] } else { seeds.map(|seed| seed as u64) };
        self.0.entry(op).or_insert(Philox { key, counter: u128::from(stream) << 64 })
    }

    pub fn draw(&mut self, id: OpId, op: &CoreOp, inputs: &[&Tensor]) -> Result<Tensor> {
        match (op, inputs) {
            (&CoreOp::Random { distribution, seeds }, [shape]) => {
                floats(self.of(id, seeds), distribution, sizes(shape)?)
            }
            (&CoreOp::Multinomial { index, seeds }, [logits, count]) => {
                let (&[rows, classes], &[count]) = (logits.shape(), sizes(count)?.as_slice()) else {
                    bail!("sampling takes a matrix of logits and one count, not {logits:?} and {count:?}");
                };
                ensure!(
                    classes > 0 && logits.dtype().is_float() && index.is_integer(),
                    "cannot sample from {logits:?}"
                );
                eval::check_size(DType::I64, &[rows, count])?;
                let samples = classes_by_weight(self.of(id, seeds), &logits.to_f64s(), classes, count);
                Ok(Tensor::from_i64s(index, [rows, count], &samples))
            }
            _ => bail!("`core.{}` cannot take {} operands", op.name(), inputs.len()),
        }
    }
}

fn sizes(x: &Tensor) -> Result<Vec<usize>> {
    let sizes: Option<Vec<usize>> = x.to_i64s().into_iter().map(|size| size.try_into().ok()).collect();
    sizes.filter(|_| x.dtype().is_integer()).ok_or_else(|| error!("{x:?} are not sizes"))
}

fn floats(generator: &mut Philox, distribution: Distribution, shape: Vec<usize>) -> Result<Tensor> {
    eval::check_size(DType::F32, &shape)?;
    let count: usize = shape.iter().product();
    let below_one = |word: u32| (word & 0x7F_FFFF) as f32 / (1 << 23) as f32;
    let mut values: Vec<f32> = generator.words().take(count.next_multiple_of(2)).map(below_one).collect();
    if distribution == Distribution::Normal {
        // Box and Muller's transform.
        for [first, second] in values.as_chunks_mut().0 {
            let radius = (-2.0 * first.max(1e-7).ln()).sqrt();
            let (sine, cosine) = ((std::f64::consts::TAU * f64::from(*second)) as f32).sin_cos();
            (*first, *second) = (sine * radius, cosine * radius);
        }
    }
    values.truncate(count);
    Ok(Tensor::new(shape, values))
}

fn classes_by_weight(generator: &mut Philox, logits: &[f64], classes: usize, count: usize) -> Vec<i64> {
    let mut own = *generator;
    generator.counter =
        generator.counter.wrapping_add((logits.len() / classes * count.next_multiple_of(4)) as u128 * 512);
    let mut words = own.words().map(u64::from);
    let mut samples = Vec::new();
    for row in logits.chunks(classes) {
        let top = row.iter().copied().filter(|logit| logit.is_finite()).fold(f64::MIN, f64::max);
        let mut total = 0.0;
        let add = |logit: &f64| {
            total += if logit.is_finite() { (logit - top).exp() } else { 0.0 };
            total
        };
        let sums: Vec<f64> = row.iter().map(add).collect();
        for _ in 0..count {
            let bits = words.by_ref().take(2).fold(0, |bits, word| bits << 32 | word) & ((1 << 52) - 1);
            let target = bits as f64 / (1u64 << 52) as f64 * total;
            samples.push(sums.partition_point(|&sum| sum <= target) as i64);
        }
    }
    samples
}
