//! Reductions over sliding windows. Cumulative ones and pooling are raised; the rest gather each window's cells.

use litesmith_core::{Builder, Item, Lowering, Rule, SourceOp};
use litesmith_ir::{Binary, CoreOp, DType, Dim, Reduction, Result, Value, ensure};
use litesmith_library::sequence::Scan;
use litesmith_library::{Expr, build};

use super::body::Body;
use super::operands::{amounts_in, checked_steps, known_dims, pad, pairs, per_axis, sizes_in, steps};
use super::pooling;
use super::reduce::{Combine, ELEMENTWISE_BODY, Reducer, fold, identity, is_identity, map_values};
use super::scatter::update_rows;

pub const RULES: &[Rule] = &[
    Rule::structural("reduce_window", reduce_window).pure().limits(ELEMENTWISE_BODY),
    Rule::structural("select_and_scatter", select_and_scatter).pure().limits(ELEMENTWISE_BODY),
];

/// How the window moves along one axis.
#[derive(Clone)]
pub struct Slide {
    pub size: Dim,
    pub stride: usize,
    input_dilation: usize,
    dilation: usize,
    pub margins: [Dim; 2],
}

impl Slide {
    /// Whether the axis stays as it is.
    pub fn is_idle(&self) -> bool {
        self.size.is(1)
            && self.stride == 1
            && self.input_dilation == 1
            && self.margins.iter().all(|margin| margin.is(0))
    }

    /// How often the window fits into a padded axis.
    fn places(&self, padded: &Dim) -> Dim {
        ((padded - (&self.size - 1) * self.dilation - 1).floor_div(self.stride) + 1).maximum(0)
    }
}

struct Window(Vec<Slide>);

impl Window {
    /// `steps` are the strides, the input's dilations and the window's.
    fn new(rank: usize, sizes: Vec<Dim>, steps: [Vec<usize>; 3], margins: &[Dim]) -> Result<Window> {
        let fits = sizes.len() == rank && steps.iter().all(|list| list.len() == rank) && margins.len() == 2 * rank;
        ensure!(fits, "the window does not fit an operand of rank {rank}");
        let is_valid = |size: i64| (1..=i32::MAX.into()).contains(&size);
        ensure!(sizes.iter().filter_map(Dim::known).all(is_valid), "a window cannot have the sizes {sizes:?}");
        let slide = |(axis, (size, margins)): (usize, (Dim, [Dim; 2]))| {
            let [stride, input_dilation, dilation] = steps.each_ref().map(|list| list[axis]);
            Slide { size, stride, input_dilation, dilation, margins }
        };
        Ok(Window(sizes.into_iter().zip(pairs(margins)).enumerate().map(slide).collect()))
    }

    fn of(op: &SourceOp, rank: usize) -> Result<Window> {
        let sizes = known_dims(&per_axis(op, "window_dimensions", rank, 1)?);
        let steps = [
            steps(op, "window_strides", rank)?,
            steps(op, "base_dilations", rank)?,
            steps(op, "window_dilations", rank)?,
        ];
        Window::new(rank, sizes, steps, &known_dims(&per_axis(op, "padding", 2 * rank, 0)?))
    }

    fn moving_axes(&self) -> Vec<usize> {
        (0..self.0.len()).filter(|&axis| !self.0[axis].is_idle()).collect()
    }

    fn pad(&self, b: &mut Builder, x: Value, value: Value) -> Result<Value> {
        let (gaps, margins): (Vec<_>, Vec<_>) =
            self.0.iter().map(|slide| (slide.input_dilation - 1, slide.margins.clone())).unzip();
        pad(b, x, value, &gaps, &margins)
    }

    /// The cells of all windows: each moving axis becomes one for the window's place and one for the cell.
    fn cells(&self, b: &mut Builder, x: Value, filler: Value) -> Result<Value> {
        let padded = self.pad(b, x, filler)?;
        let cells = build(b, &[padded], &|v| {
            let gathered = self.moving_axes().into_iter().rev().fold(v[0], |x, axis| {
                let (slide, scope) = (&self.0[axis], x.scope());
                let starts = scope.iota(slide.places(&x.dim(axis as i64))) * &Dim::from(slide.stride);
                x.gather(starts.expand(1) + scope.iota(&slide.size) * &Dim::from(slide.dilation), axis as i64)
            });
            Ok(vec![gathered])
        })?;
        Ok(cells[0])
    }

    /// The axes of [`Window::cells`] that lie within a window.
    fn cell_axes(&self) -> Vec<usize> {
        self.moving_axes().into_iter().zip(1..).map(|(axis, added)| axis + added).collect()
    }

    /// The scan that this is, if each window reaches from its element to one end of an axis.
    fn as_scan(&self, dims: &[Dim]) -> Option<Scan> {
        let [axis] = self.moving_axes()[..] else { return None };
        let Slide { size, stride: 1, input_dilation: 1, dilation: 1, margins } = &self.0[axis] else { return None };
        let side = (0..2).find(|&side| margins[side] == size - 1 && margins[1 - side].is(0))?;
        (*size == dims[axis]).then_some(Scan { axis: axis as i64, exclusive: false, reverse: side == 1 })
    }

    fn is_pooling(&self, dims: &[Dim]) -> bool {
        let is_plain = |(slide, dim): (&Slide, &Dim)| {
            let has_places = !slide.places(&(dim + Dim::sum(&slide.margins))).is(0);
            slide.size.is_known() && slide.dilation == 1 && slide.input_dilation == 1 && has_places
        };
        self.0.iter().zip(dims).all(is_plain)
    }

    /// A plain reduction that starts from its identity, as a scan or a pooling if it is one.
    fn raise(&self, b: &mut Builder, kind: Reduction, x: Value) -> Result<Option<Value>> {
        let dims = b.dims(x)?;
        if let Some(scan) = self.as_scan(&dims) {
            return cumulative(b, kind, scan, x).map(Some);
        }
        if !b.dtype(x).is_float() || !self.is_pooling(&dims) {
            return Ok(None);
        }
        pooling::pool(b, kind, x, &self.0)
    }

    fn reduce(&self, cx: &mut Lowering, mut reducer: Reducer) -> Result<Vec<Item>> {
        if let (Some(&[kind]), &[x], &[initial]) =
            (reducer.body.reductions().as_deref(), &reducer.inputs[..], &reducer.initial[..])
            && is_identity(cx, kind, initial)
            && let Some(raised) = self.raise(cx, kind, x)?
        {
            return Ok(vec![Item::Tensor(raised)]);
        }
        for (x, &initial) in reducer.inputs.iter_mut().zip(&reducer.initial) {
            *x = self.cells(cx, *x, initial)?;
        }
        Ok(Item::from_values(&reducer.reduce(cx, &self.cell_axes())?))
    }
}

fn cumulative(b: &mut Builder, kind: Reduction, scan: Scan, x: Value) -> Result<Value> {
    if kind == Reduction::Sum {
        let axis = b.int(scan.axis);
        return b.emit(CoreOp::Cumsum { exclusive: false, reverse: scan.reverse }, &[x, axis]);
    }
    let step: for<'a> fn(Expr<'a>, Expr<'a>) -> Expr<'a> = match kind {
        Reduction::Max => |x, y| x.maximum(y),
        Reduction::Min => |x, y| x.minimum(y),
        Reduction::Any => |x, y| x | y,
        Reduction::All => |x, y| x & y,
        _ => |x, y| x.binary(Binary::Mul, y),
    };
    Ok(build(b, &[x], &|v| Ok(vec![scan.run(v[0], identity(kind), step)?]))?[0])
}

fn reduce_window(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let reducer = Reducer::new(cx, Body::of(op, 0)?, &op.all_inputs()?)?;
    Window::of(op, cx.rank(reducer.inputs[0])?)?.reduce(cx, reducer)
}

/// The custom call that JAX writes where a window depends on open sizes. Its last five operands describe that.
pub fn dynamic_reduce_window(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let operands = op.all_inputs()?;
    let Some((data, &[sizes, strides, input_dilations, dilations, padding])) = operands.split_last_chunk() else {
        return Err(litesmith_ir::error!("this call lacks the operands that describe its window"));
    };
    let [callee]: [String; 1] = op.get("called_computations")?;
    let reducer = Reducer::new(cx, Body { module: op.module, block: op.module.function(&callee)?.body }, data)?;
    let constant = |list| checked_steps(&cx.constant_ints(list, "strides and dilations")?);
    let steps = [constant(strides)?, constant(input_dilations)?, constant(dilations)?];
    let (sizes, margins) = (sizes_in(cx, sizes)?, amounts_in(cx, padding)?);
    Window::new(cx.rank(reducer.inputs[0])?, sizes, steps, &margins)?.reduce(cx, reducer)
}

/// Finds the flat index of the cell that each window selects, and scatters there. Padding has the index -1.
fn select_and_scatter(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    let ([x, source, initial], select, scatter) = (op.inputs()?, Body::of(op, 0)?, Body::of(op, 1)?);
    let (dims, dtype) = (cx.dims(x)?, cx.dtype(x));
    let (window, count) = (Window::of(op, dims.len())?, Dim::product(&dims));
    let indices = cx.iota(&count).and_then(|indices| cx.reshape(indices, &dims))?;
    let nothing = [cx.zero(dtype), cx.scalar(DType::I32, -1.0)];
    let cells = [window.cells(cx, x, nothing[0])?, window.cells(cx, indices, nothing[1])?];
    let choose: Combine = &|cx, earlier, later| {
        let is_preferred = select.test(cx, &[earlier[0], later[0]])?;
        build(cx, &[earlier, later, &[is_preferred]].concat(), &|v| {
            let stays = v[3].less(0) | (v[1].at_least(0) & v[4]);
            Ok(vec![stays.select(v[0], v[2]), stays.select(v[1], v[3])])
        })
    };
    let chosen = fold(cx, &cells, &nothing, &window.cell_axes(), choose)?[1];

    let dtype = scatter.accumulators(1)?[0];
    let (initial, source) = (cx.cast(initial, dtype)?, cx.cast(source, dtype)?);
    let listed = [Dim::product(&cx.dims(source)?)];
    let (table, flat) =
        (cx.broadcast_to(initial, &[count])?, map_values(cx, &[chosen, source], &|b, x| b.reshape(x, &listed))?);
    let updated = update_rows(cx, scatter, &[table], flat[0], &flat[1..], false)?[0];
    Ok(vec![Item::Tensor(cx.reshape(updated, &dims)?)])
}
