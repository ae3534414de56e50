//! Evens out the channels of activations, which share one scale, by moving factors into weights, which do not.
//!
//! The model computes the same afterwards. Where the op that makes a tensor cannot take the factors, and its outliers
//! are large, a float multiplication beside a dense layer does.

use std::collections::BTreeMap;

use litesmith_core::{Builder, normalize_axis, remove_dead_ops};
use litesmith_ir::{Activation, Binary, Constant, CoreOp, Module, OpId, Reduction, Result, Tensor, Unary, Value};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::calibration::Channels;
use crate::kinds::{Layer, float_constant, is_float, visible_ops};
use crate::names::Names;
use crate::sets::Sets;

/// A channel counts as at least this share of the largest, or as the median one if that is less, since the samples may
/// have missed its large values.
const LEAST_SHARE: f32 = 1.0 / 32.0;
/// A multiplication is added where the largest channel is this many times the median one.
const OUTLIER_RATIO: f32 = 4.0;

pub(crate) struct Equalizer<'a> {
    pub b: Builder,
    pub channels: &'a mut FxHashMap<Value, Channels>,
    pub names: &'a mut Names,
    /// Whether dense weights get a scale for each row, so that scaling a row costs nothing.
    pub has_row_scales: bool,
}

impl Equalizer<'_> {
    /// Returns the module, and the multiplications that were added. `is_integer` says which layers stand to gain.
    pub fn run(mut self, is_integer: &dyn Fn(OpId) -> bool, may_add_floats: bool) -> Result<(Module, Vec<OpId>)> {
        let mut added = Vec::new();
        for members in self.groups() {
            let users = members.iter().flat_map(|&member| self.b.uses(member));
            let mut readers: Vec<OpId> =
                users.filter(|used| used.index == 0 && reads_channels(&self.b, used.op)).map(|used| used.op).collect();
            readers.sort();
            if readers.iter().any(|&op| is_integer(op)) && self.is_closed(&members) {
                self.rescale(&members, &readers)?;
            } else if may_add_floats {
                readers.retain(|&op| is_integer(op) && matches!(self.b.core_op(op), Some(CoreOp::Dense { .. })));
                for member in members {
                    let is_dense =
                        |op| matches!(self.b.core_op(op), Some(CoreOp::Dense { .. })) && takes_factors(&self.b, op);
                    let maker =
                        self.b.producer(member).filter(|&op| self.has_row_scales && is_integer(op) && is_dense(op));
                    let restoring = maker.map(|op| self.smooth_result(op)).transpose()?.flatten();
                    let value = restoring.map_or(member, |op| self.b.result(op));
                    added.extend(restoring.into_iter().chain(self.smooth_input(value, &readers)?));
                }
            }
        }
        let (mut module, _) = self.b.finish();
        remove_dead_ops(&mut module);
        Ok((module, added))
    }

    /// The sets of values whose channels can only be scaled together, each in order.
    fn groups(&self) -> Vec<Vec<Value>> {
        let (module, mut sets) = (&*self.b, Sets::default());
        for op in visible_ops(module).into_iter().filter(|&op| passes_factors(module, op)) {
            computed_operands(module, op).for_each(|operand| _ = sets.join(operand, module.result(op)));
        }
        let mut values: Vec<Value> =
            self.names.iter().map(|(value, _)| value).filter(|&value| is_float(module, value)).collect();
        values.sort();
        let mut groups: BTreeMap<Value, Vec<Value>> = BTreeMap::new();
        values.into_iter().for_each(|value| groups.entry(sets.root(value)).or_default().push(value));
        groups.into_values().collect()
    }

    fn statistics(&self, value: Value) -> Option<&Channels> {
        self.channels
            .get(&value)
            .filter(|channels| channels.width() > 1 && Some(channels.width()) == width(&self.b, value))
    }

    /// Whether every op that makes or uses these values can take factors or pass them on.
    fn is_closed(&self, members: &[Value]) -> bool {
        let module = &*self.b;
        members.iter().all(|&member| {
            self.statistics(member).is_some()
                && module.producer(member).is_some_and(|op| passes_factors(module, op) || takes_factors(module, op))
                && module.uses(member).iter().all(|used| {
                    passes_factors(module, used.op)
                        || (used.index == 0 && reads_channels(module, used.op))
                        || module.core_op(used.op) == Some(&CoreOp::Shape)
                })
        })
    }

    /// What to multiply each channel by, so that activations and weights share the unevenness.
    fn factors(&self, members: &[Value], readers: &[OpId]) -> Result<Vec<f32>> {
        let activations = greatest_shares(members.iter().filter_map(|&m| self.statistics(m)).map(Channels::magnitudes));
        let layers = readers.iter().filter_map(|&op| Layer::of(&self.b, op)).filter(|layer| layer.axis == 0);
        let columns = layers.map(|layer| column_magnitudes(&layer)).collect::<Result<Vec<_>>>()?;
        let weights = greatest_shares(columns.into_iter());
        let factor = |(channel, activation): (usize, &f32)| (weights.get(channel).unwrap_or(&1.0) / activation).sqrt();
        Ok(activations.iter().enumerate().map(factor).collect())
    }

    fn rescale(&mut self, members: &[Value], readers: &[OpId]) -> Result<()> {
        let factors = self.factors(members, readers)?;
        self.scale_where_made(members, &factors)?;
        self.undo_in(readers, &factors);
        Ok(())
    }

    fn scale_where_made(&mut self, members: &[Value], factors: &[f32]) -> Result<()> {
        for &member in members {
            let op = self.b.producer(member).expect("a closed group has no arguments");
            match Layer::of(&self.b, op) {
                Some(layer) => {
                    self.replace(op, 1, layer.weights.scaled(layer.axis, factors));
                    self.scale_constant(op, layer.bias, factors)?;
                }
                None if matches!(self.b.core_op(op), Some(CoreOp::Binary { .. })) => {
                    (0..2).try_for_each(|index| self.scale_constant(op, index, factors))?;
                }
                None => {}
            }
            self.channels.entry(member).and_modify(|channels| *channels = channels.scaled(factors));
            // The tensor no longer equals the source's of that name.
            if let Some(name) = self.b.name(member).cloned() {
                self.b.set_name(member, format!("{name}/equalized"));
            }
        }
        Ok(())
    }

    /// The statistics of a value, if some of its channels stand far out.
    fn with_outliers(&self, value: Value) -> Option<Channels> {
        let channels = self.statistics(value)?;
        let magnitudes = channels.magnitudes();
        let limit = OUTLIER_RATIO * median(&magnitudes);
        magnitudes.iter().any(|&magnitude| magnitude > limit).then(|| channels.clone())
    }

    /// Multiplies a value where it is made. The product has no uses yet.
    fn multiplied(&mut self, value: Value, factors: &[f32], role: &str) -> Result<Value> {
        let next = self.b.producer(value).and_then(|op| self.b.next(op)).expect("the value is an op's result");
        self.b.insert_before(next);
        let constant = self.b.constant(Tensor::vector(factors));
        let product = self.b.mul(value, constant)?;
        self.channels.insert(product, self.channels[&value].scaled(factors));
        self.names.insert(product, format!("{}/{role}", self.names.value(value)));
        Ok(product)
    }

    /// Lets a dense layer give even channels, and restores them in float.
    fn smooth_result(&mut self, dense: OpId) -> Result<Option<OpId>> {
        let value = self.b.result(dense);
        let Some(channels) = self.with_outliers(value) else { return Ok(None) };
        let shares = greatest_shares([channels.magnitudes()].into_iter());
        let (uses, name) = (self.b.uses(value).to_vec(), self.b.name(value).cloned());
        self.scale_where_made(&[value], &shares.iter().map(|share| share.recip()).collect::<Vec<_>>())?;
        let restored = self.multiplied(value, &shares, "restored")?;
        uses.into_iter().for_each(|used| self.b.set_operand(used.op, used.index, restored));
        name.into_iter().for_each(|name| self.b.set_name(restored, name));
        Ok(self.b.producer(restored))
    }

    /// Evens out a value in float, for those of the dense layers `readers` that read it.
    fn smooth_input(&mut self, value: Value, readers: &[OpId]) -> Result<Option<OpId>> {
        let readers: Vec<OpId> = readers.iter().copied().filter(|&op| self.b.operands(op)[0] == value).collect();
        if readers.is_empty() || self.b.producer(value).is_none() || self.with_outliers(value).is_none() {
            return Ok(None);
        }
        let factors = self.factors(&[value], &readers)?;
        let smoothed = self.multiplied(value, &factors, "smoothed")?;
        readers.iter().for_each(|&op| self.b.set_operand(op, 0, smoothed));
        self.undo_in(&readers, &factors);
        Ok(self.b.producer(smoothed))
    }

    fn undo_in(&mut self, readers: &[OpId], factors: &[f32]) {
        let inverses: Vec<f32> = factors.iter().map(|factor| factor.recip()).collect();
        for &op in readers {
            let weights = Layer::of(&self.b, op).expect("a reader is a layer").weights;
            self.replace(op, 1, weights.scaled(weights.shape().len() - 1, &inverses));
        }
    }

    /// Scales an operand along its last axis, if it is there and is a constant.
    fn scale_constant(&mut self, op: OpId, index: usize, factors: &[f32]) -> Result<()> {
        let Some(constant) = self.b.operands(op).get(index).and_then(|&value| float_constant(&self.b, value)) else {
            return Ok(());
        };
        let leading = constant.shape().split_last().map_or(&[][..], |(_, leading)| leading);
        let spread = Constant::from(constant.values()?.broadcast_to(&[leading, &[factors.len()]].concat()));
        self.replace(op, index, spread.scaled(leading.len(), factors));
        Ok(())
    }

    fn replace(&mut self, op: OpId, index: usize, constant: Constant) {
        self.b.insert_before(op);
        let (old, new) = (self.b.operands(op)[index], self.b.constant(constant));
        self.b.name(old).cloned().into_iter().for_each(|name| self.b.set_name(new, name));
        self.b.set_operand(op, index, new);
    }
}

fn width(module: &Module, value: Value) -> Option<usize> {
    module.ty(value).dims.as_ref()?.last()?.size()
}

fn computed_operands(module: &Module, op: OpId) -> impl Iterator<Item = Value> {
    module.operands(op).iter().copied().filter(|&value| is_float(module, value) && module.as_constant(value).is_none())
}

fn commutes_with_factors(op: &CoreOp) -> bool {
    matches!(op.activation(), Activation::None | Activation::Relu)
}

/// Whether scaling a channel of all the op's operands scales that of its result.
fn passes_factors(module: &Module, op: OpId) -> bool {
    let (Some(core), &[result], operands) = (module.core_op(op), module.results(op), module.operands(op)) else {
        return false;
    };
    let keeps_last_axis =
        || {
            let rank = module.ty(operands[0]).rank()?;
            Some(module.contents(operands[1])?.iter().all(|axis| {
                axis.known().is_some_and(|axis| normalize_axis(axis, rank).is_ok_and(|axis| axis + 1 < rank))
            }))
        };
    let is_linear = match core {
        CoreOp::Binary { kind: Binary::Add | Binary::Sub, .. } | CoreOp::Unary { kind: Unary::Relu } => true,
        CoreOp::LeakyRelu { .. } | CoreOp::Pool { .. } | CoreOp::Resize { .. } | CoreOp::Reshape => true,
        CoreOp::Pad => operands.len() == 2,
        CoreOp::Reduce { kind: Reduction::Mean | Reduction::Sum | Reduction::Max, .. } => {
            keeps_last_axis() == Some(true)
        }
        _ => false,
    };
    is_linear
        && is_float(module, result)
        && commutes_with_factors(core)
        && width(module, result).is_some()
        && computed_operands(module, op).all(|operand| width(module, operand) == width(module, result))
}

/// Whether the op has constants by which a channel of its result can be scaled.
fn takes_factors(module: &Module, op: OpId) -> bool {
    let is_scaling = || {
        matches!(module.core_op(op), Some(CoreOp::Binary { kind: Binary::Mul, .. }))
            && computed_operands(module, op).count() == 1
    };
    module.core_op(op).is_some_and(commutes_with_factors) && (Layer::of(module, op).is_some() || is_scaling())
}

/// Whether the last axis of the op's weights is its input's channel.
fn reads_channels(module: &Module, op: OpId) -> bool {
    Layer::of(module, op)
        .is_some_and(|layer| layer.weights.shape().last().copied() == width(module, module.operands(op)[0]))
}

fn median(values: &[f32]) -> f32 {
    *values.to_vec().select_nth_unstable_by(values.len() / 2, f32::total_cmp).1
}

/// For each channel, the greatest share that it has of the largest channel in any of the lists.
fn greatest_shares(lists: impl Iterator<Item = Vec<f32>>) -> Vec<f32> {
    lists.fold(Vec::new(), |mut shares, magnitudes| {
        let largest = magnitudes.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        let least = (median(&magnitudes) / largest).clamp(LEAST_SHARE * LEAST_SHARE, LEAST_SHARE);
        shares.resize(magnitudes.len(), 0f32);
        shares
            .iter_mut()
            .zip(magnitudes)
            .for_each(|(share, magnitude)| *share = share.max(magnitude / largest).max(least));
        shares
    })
}

/// For each input channel, the root mean square of its weights, where each row is measured by its largest.
fn column_magnitudes(layer: &Layer) -> Result<Vec<f32>> {
    let (values, columns) = (layer.weights.values()?, layer.weights.shape()[layer.weights.shape().len() - 1]);
    let row_length = values.len() / layer.channels();
    let of_band = |band: &[f32]| {
        let mut sums = vec![0f32; columns];
        for row in band.chunks(row_length) {
            let inverse = f32::from_bits(row.iter().map(|x| x.abs().to_bits()).fold(1 << 23, u32::max)).recip();
            row.chunks(columns)
                .for_each(|run| sums.iter_mut().zip(run).for_each(|(sum, x)| *sum += (x * inverse).powi(2)));
        }
        sums
    };
    let bands: Vec<Vec<f32>> = values.as_slice::<f32>().par_chunks(row_length * 64).map(of_band).collect();
    Ok((0..columns).map(|column| bands.iter().map(|sums| sums[column]).sum::<f32>().sqrt()).collect())
}
