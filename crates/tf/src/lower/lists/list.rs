//! A list of tensors as one dense tensor, whose first axis counts the elements.
//!
//! The shape of the elements comes from what is written. Where two writes are not provably of one size along an axis,
//! that axis is *ragged*: it is padded to the largest size so far, and a vector keeps each element's own.

use litesmith_core::Builder;
use litesmith_ir::{CoreOp, DType, Dim, Reduction, Result, Value, ensure, error};

/// What is known of a shape: its rank, and some of its sizes.
pub type PartialShape = Option<Vec<Option<Dim>>>;

#[derive(Clone)]
pub struct List {
    /// `[length, element..]`. While the list is blank, a vector of zeros that stands for its length and type.
    rows: Value,
    /// `None` while no element has been written. Then, for each ragged axis of an element, an int32 vector with one
    /// more than each element's size, or 0 for an element that was never written.
    sizes: Option<Vec<Option<Value>>>,
    /// The shape of the elements as the graph declares it.
    pub declared: PartialShape,
    /// Whether a write past the end makes the list longer.
    pub grows: bool,
}

/// How a list is held.
#[derive(Clone, PartialEq)]
pub struct Layout {
    /// `None` if the list is blank, or for each axis of an element its size, or `None` if that is ragged.
    axes: PartialShape,
    dtype: DType,
}

impl Layout {
    /// A layout that both can be given. A blank list must be filled with zeros for that, here, so an axis whose size
    /// cannot be computed here becomes ragged.
    pub fn joined(&self, b: &mut Builder, other: &Layout) -> Result<Layout> {
        let dtype = if self.axes.is_some() { self.dtype } else { other.dtype };
        let axes = match (&self.axes, &other.axes) {
            (Some(first), Some(second)) => {
                same_rank(first.len(), second.len())?;
                Some(first.iter().zip(second).map(|(a, b)| b.as_ref().and(a.clone())).collect())
            }
            (Some(axes), None) | (None, Some(axes)) => {
                Some(axes.iter().map(|size| size.clone().filter(|size| b.dim_value(size).is_ok())).collect())
            }
            (None, None) => None,
        };
        Ok(Layout { axes, dtype })
    }

    /// Whether a list of this layout can be given the other.
    pub fn fits(&self, other: &Layout) -> bool {
        match (&self.axes, &other.axes) {
            (Some(own), Some(other)) => {
                own.len() == other.len() && own.iter().zip(other).all(|(a, b)| a.is_some() || b.is_none())
            }
            (own, _) => own.is_none(),
        }
    }
}

fn same_rank(first: usize, second: usize) -> Result<()> {
    ensure!(first == second, "a list with elements of rank {first} and of rank {second} is not supported");
    Ok(())
}

/// The value of an integer scalar as a size.
pub fn as_size(b: &mut Builder, count: Value) -> Result<Dim> {
    if let Some([size]) = b.contents(count)
        && size.is_shape_derived()
    {
        return Ok(size.maximum(0));
    }
    let count = b.cast(count, DType::I32)?;
    let count = b.reshape(count, &[])?;
    let (count, size) = (b.maximum(count, 0)?, Dim::fresh());
    b.set_contents(count, Some(vec![size.clone()]));
    Ok(size)
}

/// Pads with zeros at the end of each axis, up to `dims`.
fn grown(b: &mut Builder, x: Value, dims: &[Dim]) -> Result<Value> {
    let paddings: Vec<[Dim; 2]> = b.dims(x)?.iter().zip(dims).map(|(own, new)| [Dim::Known(0), new - own]).collect();
    let padded = b.pad(x, &paddings, None)?;
    Ok(if padded == x { x } else { b.assume_dims(padded, dims) })
}

impl List {
    pub fn blank(b: &mut Builder, dtype: DType, length: Dim, declared: PartialShape) -> Result<List> {
        ensure!(dtype.is_numeric() || dtype == DType::String, "a list of lists or of other handles is not supported");
        let zero = b.zero(dtype);
        Ok(List { rows: b.broadcast_to(zero, &[length])?, sizes: None, declared, grows: false })
    }

    /// The entries of a tensor along its first axis.
    pub fn of_rows(b: &Builder, rows: Value) -> Result<List> {
        let rank = b.rank(rows)?.checked_sub(1).ok_or_else(|| error!("a scalar cannot be split into a list"))?;
        Ok(List { rows, sizes: Some(vec![None; rank]), declared: None, grows: false })
    }

    pub fn of_one(b: &mut Builder, element: Value) -> Result<List> {
        let rows = b.expand_dims(element, 0)?;
        List::of_rows(b, rows)
    }

    /// Consecutive pieces of a tensor, of these lengths along its first axis.
    pub fn of_pieces(b: &mut Builder, whole: Value, lengths: Value) -> Result<List> {
        let (lengths, axis) = (b.cast(lengths, DType::I32)?, b.int(0));
        let starts = b.emit(CoreOp::Cumsum { exclusive: true, reverse: false }, &[lengths, axis])?;
        let longest = b.reduce(Reduction::Max, lengths, &[0], false)?;
        let longest = as_size(b, longest)?;
        let (starts, offsets) = (b.expand_dims(starts, 1)?, b.iota(longest)?);
        let last = b.dim(whole, 0)? - 1;
        let (positions, last) = (b.add(starts, offsets)?, b.dim_value(&last)?);
        let positions = b.minimum(positions, last)?;
        let rows = b.gather(whole, positions, 0)?;
        let mut sizes = vec![None; b.rank(whole)?];
        if b.known_ints(lengths).is_none_or(|lengths| lengths.windows(2).any(|pair| pair[0] != pair[1])) {
            sizes[0] = Some(b.add(lengths, 1)?);
        }
        Ok(List { rows, sizes: Some(sizes), declared: None, grows: false })
    }

    pub fn length(&self, b: &Builder) -> Result<Dim> {
        b.dim(self.rows, 0)
    }

    pub fn is_blank(&self) -> bool {
        self.sizes.is_none()
    }

    /// The tensors that hold the list. Each has one entry for each element.
    pub fn parts(&self) -> Vec<Value> {
        std::iter::once(self.rows).chain(self.sizes.iter().flatten().flatten().copied()).collect()
    }

    /// A list of this layout, made of the next of `parts`.
    pub fn with_parts(&self, parts: &mut dyn Iterator<Item = Value>) -> List {
        let mut list = self.clone();
        let own = std::iter::once(&mut list.rows).chain(list.sizes.iter_mut().flatten().flatten());
        own.zip(parts).for_each(|(part, new)| *part = new);
        list
    }

    /// Does the same to every part.
    pub fn map(&self, b: &mut Builder, change: impl Fn(&mut Builder, Value) -> Result<Value>) -> Result<List> {
        let parts = self.parts().into_iter().map(|part| change(b, part)).collect::<Result<Vec<_>>>()?;
        Ok(self.with_parts(&mut parts.into_iter()))
    }

    /// Combines the parts of two lists, once their elements have been brought to one shape.
    pub fn zip(
        &self,
        b: &mut Builder,
        other: &List,
        combine: impl Fn(&mut Builder, Value, Value) -> Result<Value>,
    ) -> Result<List> {
        let dtypes = [self, other].map(|list| b.dtype(list.rows));
        ensure!(dtypes[0] == dtypes[1], "a list of {} is given {}", dtypes[0], dtypes[1]);
        let [own, other] = self.aligned(b, other)?;
        let parts = own.parts().into_iter().zip(other.parts()).map(|(own, other)| combine(b, own, other));
        Ok(own.with_parts(&mut parts.collect::<Result<Vec<_>>>()?.into_iter()))
    }

    fn aligned(&self, b: &mut Builder, other: &List) -> Result<[List; 2]> {
        let axes = match (self.layout(b)?.axes, other.layout(b)?.axes) {
            (Some(first), Some(second)) => {
                same_rank(first.len(), second.len())?;
                Some(first.into_iter().zip(second).map(|(a, b)| a.filter(|a| Some(a) == b.as_ref())).collect())
            }
            (first, second) => first.or(second),
        };
        let layout = Layout { axes, dtype: b.dtype(self.rows) };
        let mut lists = [self.conformed(b, &layout)?, other.conformed(b, &layout)?];
        let (first, second) = (b.dims(lists[0].rows)?, b.dims(lists[1].rows)?);
        let mut dims: Vec<Dim> = first.iter().zip(&second).map(|(a, b)| a.maximum(b)).collect();
        for list in &mut lists {
            dims[0] = list.length(b)?;
            list.rows = grown(b, list.rows, &dims)?;
        }
        Ok(lists)
    }

    pub fn layout(&self, b: &Builder) -> Result<Layout> {
        let dims = b.dims(self.rows).map_err(|_| error!("the rank of a list's elements must not change"))?;
        let uniform = |(sizes, dim): (&Option<Value>, &Dim)| sizes.is_none().then(|| dim.clone());
        let axes = self.sizes.as_ref().map(|sizes| sizes.iter().zip(&dims[1..]).map(uniform).collect());
        Ok(Layout { axes, dtype: b.dtype(self.rows) })
    }

    /// The same list in a layout that its own [`Layout::fits`].
    pub fn conformed(&self, b: &mut Builder, layout: &Layout) -> Result<List> {
        let Some(axes) = &layout.axes else { return Ok(self.clone()) };
        let (mut rows, length) = (self.rows, self.length(b)?);
        if self.is_blank() {
            let element = axes.iter().map(|size| size.clone().unwrap_or(Dim::Known(0)));
            let zero = b.zero(layout.dtype);
            rows = b.broadcast_to(zero, &std::iter::once(length.clone()).chain(element).collect::<Vec<_>>())?;
        }
        let mut sizes = self.sizes.clone().unwrap_or_else(|| vec![None; axes.len()]);
        for (axis, own) in sizes.iter_mut().enumerate().filter(|(axis, own)| own.is_none() && axes[*axis].is_none()) {
            let entry = if self.is_blank() { Dim::Known(0) } else { b.dim(rows, axis as i64 + 1)? + 1 };
            let entry = b.dim_value(&entry)?;
            *own = Some(b.broadcast_to(entry, std::slice::from_ref(&length))?);
        }
        Ok(List { rows, sizes: Some(sizes), ..self.clone() })
    }

    pub fn zeroed(&self, b: &mut Builder) -> Result<List> {
        Ok(List { rows: b.full(b.dtype(self.rows), &b.dims(self.rows)?, 0.0)?, ..self.clone() })
    }

    /// The sums of the elements of two lists of one length.
    pub fn added(&self, b: &mut Builder, other: &List) -> Result<List> {
        let [own, other] = self.aligned(b, other)?;
        let sizes = own.zip(b, &other, |b, own, other| b.maximum(own, other))?.sizes;
        Ok(List { rows: b.add(own.rows, other.rows)?, sizes, ..own })
    }

    /// Adds unwritten elements at the end.
    fn extended(&self, b: &mut Builder, count: &Dim) -> Result<List> {
        self.map(b, |b, part| {
            let mut dims = b.dims(part)?;
            dims[0] = &dims[0] + count;
            grown(b, part, &dims)
        })
    }

    /// Drops elements from the end, or adds unwritten ones.
    pub fn resized(&self, b: &mut Builder, length: &Dim) -> Result<List> {
        let own = self.length(b)?;
        let missing = if length.is_at_most(&own) { Dim::Known(0) } else { own.maximum(length) - &own };
        self.extended(b, &missing)?.map(b, |b, part| b.narrow(part, 0, 0, length.clone()))
    }

    /// The list, made as long as an element at the scalar `index` needs.
    pub fn reaching(&self, b: &mut Builder, index: Value) -> Result<List> {
        let (end, length) = (b.add(index, 1)?, self.length(b)?);
        let length = b.dim_value(&length)?;
        let missing = b.sub(end, length)?;
        let missing = as_size(b, missing)?;
        self.extended(b, &missing)
    }

    /// A blank list reads as zeros, if the shape of its elements is declared here or at the reading op.
    pub fn readable(&self, b: &mut Builder, asked: PartialShape) -> Result<List> {
        let declared = match (self.declared.clone(), asked) {
            (Some(own), Some(asked)) if own.len() == asked.len() => {
                Some(own.into_iter().zip(asked).map(|(own, asked)| own.or(asked)).collect())
            }
            (own, asked) => own.or(asked),
        };
        if self.is_blank() && declared.as_ref().is_none_or(|axes| axes.contains(&None)) {
            return Err(error!(
                "a list is read before anything is written to it, so the shape of its elements is not known"
            )
            .help("give the TensorArray a full `element_shape`"));
        }
        let layout = Layout { axes: declared.clone(), dtype: b.dtype(self.rows) };
        let list = if self.is_blank() { self.conformed(b, &layout)? } else { self.clone() };
        Ok(List { declared, ..list })
    }

    /// All the elements, which are of one shape, as one tensor.
    pub fn stacked(&self, b: &mut Builder) -> Result<Value> {
        let mut dims = b.dims(self.rows)?;
        for (axis, sizes) in self.sizes.iter().flatten().enumerate() {
            let Some(sizes) = *sizes else { continue };
            let largest = b.reduce(Reduction::Max, sizes, &[0], false)?;
            let (is_written, whole) = (b.greater(largest, 0)?, b.dim_value(&dims[axis + 1])?);
            let size = b.sub(largest, 1)?;
            let size = b.select(is_written, size, whole)?;
            dims[axis + 1] = as_size(b, size)?;
        }
        let stacked = b.slice(self.rows, &vec![Dim::Known(0); dims.len()], &dims)?;
        // What the graph declares holds for a list that it has written to.
        let declared = self.declared.iter().filter(|declared| declared.len() + 1 == dims.len()).flatten();
        let declared: Vec<Option<Dim>> = declared.cloned().collect();
        for (dim, declared) in dims[1..].iter_mut().zip(declared).filter(|(dim, _)| !dim.is_known()) {
            *dim = declared.filter(Dim::is_known).unwrap_or(dim.clone());
        }
        b.reshape(stacked, &dims)
    }

    /// The element at a scalar index.
    pub fn element(&self, b: &mut Builder, index: Value) -> Result<Value> {
        if self.parts().len() == 1 {
            return b.gather(self.rows, index, 0);
        }
        let indices = b.reshape_fixed(index, &[1])?;
        let only = self.map(b, |b, part| b.gather(part, indices, 0))?.stacked(b)?;
        b.squeeze(only, &[0])
    }

    /// The elements joined along their first axis, and the int64 length of each.
    pub fn concatenated(&self, b: &mut Builder) -> Result<[Value; 2]> {
        let mut sizes = self.sizes.clone().unwrap_or_default();
        ensure!(!sizes.is_empty(), "the elements of a list must not be scalars when they are concatenated");
        let lengths = sizes[0].take();
        let rows = List { sizes: Some(sizes), declared: None, ..self.clone() }.stacked(b)?;
        let dims = b.dims(rows)?;
        let (joined, lengths) = match lengths {
            None => {
                let (each, joined) = (b.dim_value(&dims[1])?, [&[&dims[0] * &dims[1]], &dims[2..]].concat());
                (b.reshape(rows, &joined)?, b.broadcast_to(each, &dims[..1])?)
            }
            Some(sizes) => {
                let lengths = b.sub(sizes, 1)?;
                let (limits, offsets) = (b.expand_dims(lengths, 1)?, b.iota(dims[1].clone())?);
                let is_used = b.less(offsets, limits)?;
                let used = b.emit(CoreOp::Where, &[is_used])?;
                (b.emit(CoreOp::GatherNd, &[rows, used])?, b.maximum(lengths, 0)?)
            }
        };
        Ok([joined, b.cast(lengths, DType::I64)?])
    }
}
