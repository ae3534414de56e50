//! Sums of products: convolutions, dense layers and matrix products.

use litesmith_ir::{Binary, CoreOp, Reduction, Result, bail, ensure};
use litesmith_kernels::{self as kernels, Axis, Epilogue, Geometry, Matrix, Packed};
use litesmith_tensor::{DType, Number, Tensor};

use super::elementwise::{activated, binary_number, spread};
use super::reduce::Fold;
use super::spatial::{Window, output_shape};
use super::{Buffers, check, fast};

/// An op that multiplies its first operand by its second, the weights, which are laid out once for many calls.
pub struct Linear {
    op: CoreOp,
    dtype: DType,
    shape: Vec<usize>,
    weights: Weights,
}

enum Weights {
    /// One matrix for each group of channels.
    Packed(Vec<Packed>),
    Plain(Tensor),
}

/// What one call computes.
struct Plan {
    shape: Vec<usize>,
    products: Products,
}

enum Products {
    /// A window of filters. A dense layer is one whose spatial axes are all absent.
    Window { geometry: Geometry, inputs: usize, outputs: usize },
    /// Products of `[rows, depth]` by `[depth, columns]`, each with the indices of its two matrices.
    Matrices { pairs: Vec<[usize; 2]>, sizes: [usize; 3], transposed: [bool; 2] },
}

fn runs_as_f32(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::BF16 | DType::F32)
}

impl Linear {
    /// Whether this is an op that multiplies by weights.
    pub fn takes(op: &CoreOp) -> bool {
        use CoreOp::*;
        matches!(op, Conv { .. } | DepthwiseConv { .. } | TransposeConv { .. } | Dense { .. } | MatMul { .. })
    }

    /// `channels` is the size of the input's last axis, if that is known: a convolution's groups follow from it.
    pub fn new(op: &CoreOp, weights: &Tensor, channels: Option<usize>) -> Result<Linear> {
        check::numeric(weights)?;
        ensure!(weights.rank() >= 2, "weights need two axes or more, but have the shape {:?}", weights.shape());
        let (dtype, shape) = (weights.dtype(), weights.shape().to_vec());
        let weights = if runs_as_f32(dtype) { weights.cast(DType::F32) } else { weights.clone() };
        let weights = pack(op, &weights, channels).map_or(Weights::Plain(weights), Weights::Packed);
        Ok(Linear { op: op.clone(), dtype, shape, weights })
    }

    /// `rest` are the operands after the weights.
    pub fn apply(&self, x: &Tensor, rest: &[&Tensor], buffers: &mut Buffers) -> Result<Tensor> {
        ensure!(x.dtype() == self.dtype, "the input is {}, but the weights are {}", x.dtype(), self.dtype);
        let (plan, bias) = self.plan(x, rest)?;
        check::size(self.dtype, &plan.shape)?;
        if let Some(bias) = bias {
            check::same_dtype(x, bias)?;
            let fits = Some(&bias.len()) == plan.shape.last();
            ensure!(fits, "a bias of shape {:?} does not fit a result of {:?}", bias.shape(), plan.shape);
        }
        if plan.shape.contains(&0) {
            return Ok(Tensor::zeros(self.dtype, plan.shape));
        }
        if x.is_empty() || !runs_as_f32(self.dtype) {
            return activated(self.sum_numbers(&plan, x, bias)?, self.op.activation());
        }
        let (x, bias) = (x.cast(DType::F32), bias.map(|bias| bias.cast(DType::F32)));
        let bias = bias.as_ref().map_or(&[][..], Tensor::as_slice);
        let epilogue = Epilogue { bias, clamp: fast::clamp(self.op.activation()) };
        Ok(buffers
            .tensor(&plan.shape, &mut |out| self.run(&plan.products, x.as_slice(), epilogue, out))
            .cast(self.dtype))
    }

    fn plan<'a>(&self, x: &Tensor, rest: &[&'a Tensor]) -> Result<(Plan, Option<&'a Tensor>)> {
        let (target, bias) = match (&self.op, rest) {
            (CoreOp::MatMul { transpose_a, transpose_b }, []) => {
                return Ok((plan_matrices(x.shape(), &self.shape, [*transpose_a, *transpose_b])?, None));
            }
            (CoreOp::TransposeConv { .. }, [target, bias @ ..]) => (check::sizes(target, "the output's shape")?, bias),
            (_, bias) => (Vec::new(), bias),
        };
        ensure!(bias.len() <= 1, "`core.{}` has too many operands", self.op.name());
        Ok((self.plan_window(x, target)?, bias.first().copied()))
    }

    /// `target` is the shape of a transposed convolution's result.
    fn plan_window(&self, x: &Tensor, target: Vec<usize>) -> Result<Plan> {
        let (leading, inputs) = check::split_last(x)?;
        let (filters, depth, sizes) =
            (self.shape[0], self.shape[self.shape.len() - 1], &self.shape[1..self.shape.len() - 1]);
        let whole = |part: usize, total: usize| total == part || total > 0 && total.is_multiple_of(part);
        let slid = |window: Window, outputs| -> Result<_> {
            let geometry = window.over(x.shape())?;
            Ok((output_shape(&geometry, x.rank(), outputs), geometry))
        };
        let (fits, (shape, geometry)) = match &self.op {
            CoreOp::Dense { .. } => {
                let geometry = Geometry { batch: leading.iter().product(), axes: [Axis::ABSENT; 3] };
                (sizes.is_empty() && inputs == depth, ([leading, &[filters]].concat(), geometry))
            }
            CoreOp::Conv { strides, dilations, padding, .. } => {
                let groups = inputs.checked_div(depth).unwrap_or(1);
                let is_packed_so = !matches!(&self.weights, Weights::Packed(packed) if packed.len() != groups);
                let fits = whole(depth, inputs) && filters.is_multiple_of(groups) && is_packed_so;
                (fits, slid(Window { sizes, strides, dilations, padding: *padding }, filters)?)
            }
            CoreOp::DepthwiseConv { strides, dilations, padding, .. } => (
                filters == 1 && whole(inputs, depth),
                slid(Window { sizes, strides, dilations, padding: *padding }, depth)?,
            ),
            CoreOp::TransposeConv { strides, padding, .. } => {
                check::size(self.dtype, &target)?;
                let window = Window { sizes, strides, dilations: &vec![1; sizes.len()], padding: *padding };
                let mut geometry = window.over(&target)?;
                let fits = x.rank() == target.len() && target[0] == leading[0] && target.last() == Some(&filters);
                // As in LiteRT, the input's own sizes count, and whatever falls outside the result is dropped.
                geometry.axes.iter_mut().rev().zip(leading.iter().skip(1).rev()).for_each(|(axis, &n)| axis.output = n);
                (fits && inputs == depth, (target, geometry))
            }
            op => bail!("`core.{}` takes no bias", op.name()),
        };
        ensure!(fits, "weights of shape {:?} cannot take {:?} to {shape:?}", self.shape, x.shape());
        Ok(Plan { products: Products::Window { geometry, inputs, outputs: shape[shape.len() - 1] }, shape })
    }

    fn run(&self, products: &Products, x: &[f32], epilogue: Epilogue, out: &mut [f32]) {
        match (products, &self.weights) {
            (Products::Matrices { .. }, Weights::Packed(weights)) => kernels::dense(x, &weights[0], epilogue, out),
            (Products::Matrices { pairs, sizes: [rows, depth, columns], transposed }, Weights::Plain(weights)) => {
                let pair = |&[i, j]: &[usize; 2]| {
                    let a = matrix(&x[i * rows * depth..], *rows, *depth, transposed[0]);
                    [a, matrix(&weights.as_slice()[j * depth * columns..], *depth, *columns, transposed[1])]
                };
                kernels::matmul(&pairs.iter().map(pair).collect::<Vec<_>>(), out);
            }
            (Products::Window { geometry, .. }, Weights::Packed(groups)) => match self.op {
                CoreOp::TransposeConv { .. } => kernels::transpose_conv(x, geometry, &groups[0], epilogue, out),
                _ => kernels::conv(x, geometry, groups, epilogue, out),
            },
            (Products::Window { geometry, inputs, outputs }, Weights::Plain(weights)) => {
                let copies = outputs / inputs;
                let repeated =
                    (copies > 1).then(|| x.iter().flat_map(|&x| std::iter::repeat_n(x, copies)).collect::<Vec<_>>());
                kernels::depthwise(repeated.as_deref().unwrap_or(x), geometry, weights.as_slice(), epilogue, out);
            }
        }
    }

    /// The definition itself, for the dtypes that have no kernel.
    fn sum_numbers(&self, plan: &Plan, x: &Tensor, bias: Option<&Tensor>) -> Result<Tensor> {
        let fold = Fold::new(Reduction::Sum, self.dtype)?;
        let start = bias.map_or_else(|| Tensor::zeros(self.dtype, []), |bias| bias.reshaped([bias.len()]));
        let mut sums: Vec<Number> = spread(&start, &plan.shape).numbers().collect();
        if let (Weights::Plain(weights), false) = (&self.weights, x.is_empty()) {
            let (x, weights): (Vec<Number>, Vec<Number>) = (x.numbers().collect(), weights.numbers().collect());
            self.for_each_term(&plan.products, &mut |[sum, i, j]| {
                fold.add(&mut sums[sum], binary_number(Binary::Mul, self.dtype, x[i], weights[j])?)
            })?;
        }
        Ok(Tensor::from_numbers(self.dtype, plan.shape.as_slice(), &mut sums.into_iter()))
    }

    /// Gives the positions in the result, the input and the weights of every product.
    fn for_each_term(&self, products: &Products, term: &mut dyn FnMut([usize; 3]) -> Result<()>) -> Result<()> {
        let grid = |rows: usize, columns: usize| (0..rows).flat_map(move |i| (0..columns).map(move |j| (i, j)));
        match *products {
            Products::Matrices { ref pairs, sizes: [rows, depth, columns], transposed } => {
                for ((index, row), (column, k)) in
                    grid(pairs.len(), rows).flat_map(|a| grid(columns, depth).map(move |b| (a, b)))
                {
                    let left = if transposed[0] { k * rows + row } else { row * depth + k };
                    let right = if transposed[1] { column * depth + k } else { k * columns + column };
                    let [a, b] = pairs[index];
                    term([
                        (index * rows + row) * columns + column,
                        a * rows * depth + left,
                        b * depth * columns + right,
                    ])?;
                }
            }
            Products::Window { geometry, inputs, outputs } => {
                let is_depthwise = matches!(self.op, CoreOp::DepthwiseConv { .. });
                let depth = if is_depthwise { 1 } else { self.shape[self.shape.len() - 1] };
                let (per_group, cells) = (outputs / (inputs / depth), geometry.cell_count());
                let taps =
                    (0..geometry.output_pixels()).flat_map(|p| geometry.taps(p).into_iter().map(move |tap| (p, tap)));
                for (pixel, tap) in taps {
                    let is_transposed = matches!(self.op, CoreOp::TransposeConv { .. });
                    let (to, from) = if is_transposed { (tap.pixel, pixel) } else { (pixel, tap.pixel) };
                    for (o, k) in grid(outputs, depth) {
                        let weight =
                            if is_depthwise { tap.cell * outputs + o } else { (o * cells + tap.cell) * depth + k };
                        term([to * outputs + o, from * inputs + o / per_group * depth + k, weight])?;
                    }
                }
            }
        }
        Ok(())
    }
}

/// The `[rows, columns]` matrix at the start of `data`, where it may be stored as its transpose.
fn matrix(data: &[f32], rows: usize, columns: usize, transposed: bool) -> Matrix<'_> {
    if transposed { Matrix::new(data, columns, rows).transposed() } else { Matrix::new(data, rows, columns) }
}

/// `None` for weights that the op's kernel reads as they are, and for those that no kernel reads.
fn pack(op: &CoreOp, weights: &Tensor, channels: Option<usize>) -> Option<Vec<Packed>> {
    let (values, shape) = (fast::floats(weights)?, weights.shape());
    let (filters, depth) = (shape[0], shape[shape.len() - 1]);
    let run = values.len() / filters;
    let groups = match op {
        CoreOp::MatMul { transpose_a: false, transpose_b } if shape.len() == 2 => {
            let stored = Matrix::new(values, filters, depth);
            return Some(vec![if *transpose_b { stored.transposed() } else { stored }.pack()]);
        }
        CoreOp::TransposeConv { .. } => {
            let by_cell = weights.reshaped([filters, run / depth, depth]).permuted(&[1, 0, 2]);
            return Some(vec![matrix(by_cell.as_slice(), depth, values.len() / depth, true).pack()]);
        }
        CoreOp::Conv { .. } => {
            channels.map(|channels| channels / depth).filter(|&groups| filters.is_multiple_of(groups))
        }
        CoreOp::Dense { .. } => None,
        _ => return None,
    };
    let per_group = filters / groups.unwrap_or(1);
    Some(values.chunks(per_group * run).map(|group| matrix(group, run, per_group, true).pack()).collect())
}

fn plan_matrices(a: &[usize], b: &[usize], transposed: [bool; 2]) -> Result<Plan> {
    let ([a_batch @ .., a_rows, a_columns], [b_batch @ .., b_rows, b_columns]) = (a, b) else {
        bail!("the shapes {a:?} and {b:?} are not both matrices");
    };
    let (rows, depth) = if transposed[0] { (*a_columns, *a_rows) } else { (*a_rows, *a_columns) };
    let (b_depth, columns) = if transposed[1] { (*b_columns, *b_rows) } else { (*b_rows, *b_columns) };
    ensure!(depth == b_depth, "cannot multiply matrices of the shapes {a:?} and {b:?}");
    let batch = check::broadcast(a_batch, b_batch)?;
    check::size(DType::C128, &batch)?;
    let indices =
        |own: &[usize]| spread(&Tensor::new(own, (0..own.iter().product::<usize>() as u64).collect()), &batch);
    let (left, right) = (indices(a_batch), indices(b_batch));
    let pairs = left.as_slice::<u64>().iter().zip(right.as_slice::<u64>()).map(|(&i, &j)| [i as usize, j as usize]);
    let products = Products::Matrices { pairs: pairs.collect(), sizes: [rows, depth, columns], transposed };
    Ok(Plan { shape: [&batch[..], &[rows, columns]].concat(), products })
}
