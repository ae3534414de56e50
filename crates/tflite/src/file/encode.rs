//! A `Model` to bytes.
//!
//! Only the header is built in memory. The buffers follow it in the file, and their offsets are patched in once the
//! header's size is known, so that weights can be streamed to their places.

use flatbuffers::{FlatBufferBuilder, Push, VOffsetT};
use litesmith_formats::flatbuffer::Item::{Byte, Child, Stated, Word};
use litesmith_formats::flatbuffer::{Build, Item, Offset};
use rustc_hash::FxHashMap;

use super::{Blocks, Dimension, IDENTIFIER, Model, Operator, OperatorCode, Quantization, SCHEMA_VERSION};
use super::{Signature, Sparsity, Subgraph, Tensor};
use crate::schema::{Builtin, Union, slots};

/// A flatbuffer's offsets are signed 32-bit numbers. A larger file refers to its buffers by position instead.
pub(crate) const FLATBUFFER_LIMIT: u64 = i32::MAX as u64;
/// The greatest code that the first, one-byte field for operator codes can hold.
const NARROW_CODE_LIMIT: i32 = 127;
/// The vector of a buffer starts with its length.
const LENGTH_SIZE: u64 = 4;

/// The start of a file, and where the rest of it goes.
pub(crate) struct Layout {
    pub header: Vec<u8>,
    /// Where the contents of buffer 1, 2, ... start.
    pub starts: Vec<u64>,
    pub size: u64,
    /// Whether the buffers are vectors of the flatbuffer, each of which its length must precede.
    pub inline: bool,
}

/// Lays out a file whose buffer 1, 2, ... has `sizes[0]`, `sizes[1]`, ... bytes.
pub(crate) fn encode(model: &Model, sizes: &[u64]) -> Layout {
    encode_within(model, sizes, FLATBUFFER_LIMIT)
}

pub(super) fn encode_within(model: &Model, sizes: &[u64], limit: u64) -> Layout {
    let inline = (sizes.iter().sum::<u64>() < limit).then(|| lay_out(model, sizes, true));
    inline.filter(|layout| layout.size < limit).unwrap_or_else(|| lay_out(model, sizes, false))
}

/// Kernels need 16 bytes. Large weights start on a cache line.
fn alignment(size: u64) -> u64 {
    if size >= 1024 { 64 } else { 16 }
}

fn lay_out(model: &Model, sizes: &[u64], inline: bool) -> Layout {
    let mut encoder = Encoder::default();
    let (buffers, fields) = encoder.buffers(sizes, inline);
    let root = encoder.model(model, buffers);
    encoder.builder.finish(root, Some(IDENTIFIER));
    let mut header = encoder.builder.finished_data().to_vec();

    let mut end = header.len() as u64;
    let mut starts = Vec::with_capacity(sizes.len());
    for (&size, from_end) in sizes.iter().zip(fields) {
        let start = (end + LENGTH_SIZE).next_multiple_of(alignment(size));
        let field = header.len() - from_end;
        if inline {
            let distance = (start - LENGTH_SIZE - field as u64) as u32;
            header[field..field + 4].copy_from_slice(&distance.to_le_bytes());
        } else {
            header[field..field + 8].copy_from_slice(&start.to_le_bytes());
        }
        starts.push(start);
        end = start + size;
    }
    // Vectorized kernels may read a little past the end of a tensor.
    Layout { header, starts, size: end.next_multiple_of(16) + 16, inline }
}

pub(super) fn voffset(slot: u16) -> VOffsetT {
    flatbuffers::field_index_to_field_offset(slot)
}

#[derive(Default)]
struct Encoder<'a> {
    builder: FlatBufferBuilder<'static>,
    codes: Vec<&'a OperatorCode>,
    code_indices: FxHashMap<&'a OperatorCode, u32>,
}

impl Build for Encoder<'_> {
    fn builder(&mut self) -> &mut FlatBufferBuilder<'static> {
        &mut self.builder
    }
}

impl<'a> Encoder<'a> {
    fn unless_empty<T: Push + 'static>(&mut self, values: &[T]) -> Item {
        if values.is_empty() { Child(None) } else { self.vector(values) }
    }

    fn indices(&mut self, indices: &[usize]) -> Item {
        self.vector(&indices.iter().map(|&index| index as i32).collect::<Vec<_>>())
    }

    /// Also returns how far from the header's end the field lies that must point to each buffer.
    fn buffers(&mut self, sizes: &[u64], inline: bool) -> (Item, Vec<usize>) {
        use slots::buffer::*;

        let mut tables = vec![self.table(&[])];
        let mut fields = Vec::with_capacity(sizes.len());
        for &size in sizes {
            let table = self.builder.start_table();
            if inline {
                self.builder.push_slot_always(voffset(DATA), 0u32);
            } else {
                self.builder.push_slot_always(voffset(SIZE), size);
                self.builder.push_slot_always(voffset(OFFSET), 0u64);
            }
            fields.push(self.builder.unfinished_data().len());
            tables.push(self.builder.end_table(table).as_union_value());
        }
        (self.vector(&tables), fields)
    }

    fn model(&mut self, model: &'a Model, buffers: Item) -> Offset {
        use slots::model::*;

        let subgraphs = self.tables(&model.subgraphs, Self::subgraph);
        let codes: Vec<_> = std::mem::take(&mut self.codes).into_iter().map(|code| self.operator_code(code)).collect();
        let metadata = |this: &mut Self, entry| this.named_index(entry, slots::metadata::NAME, slots::metadata::BUFFER);
        let items = [
            (VERSION, Word(SCHEMA_VERSION)),
            (OPERATOR_CODES, self.vector(&codes)),
            (SUBGRAPHS, subgraphs),
            (DESCRIPTION, self.text(&model.description)),
            (BUFFERS, buffers),
            (METADATA, self.tables(&model.metadata, metadata)),
            (SIGNATURES, self.tables(&model.signatures, Self::signature)),
        ];
        self.table(&items)
    }

    fn operator_code(&mut self, code: &OperatorCode) -> Offset {
        use slots::operator_code::*;

        let custom = if code.builtin == Builtin::CUSTOM { self.text(&code.custom) } else { Child(None) };
        self.table(&[
            (CUSTOM_CODE, custom),
            (VERSION, Stated(code.version)),
            (CODE, Word(code.builtin.code() as u32)),
            (NARROW_CODE, Byte(code.builtin.code().min(NARROW_CODE_LIMIT) as u8)),
        ])
    }

    fn named_index(&mut self, (name, index): &(String, usize), name_slot: u16, index_slot: u16) -> Offset {
        let name = self.text(name);
        self.table(&[(name_slot, name), (index_slot, Word(*index as u32))])
    }

    fn signature(&mut self, signature: &'a Signature) -> Offset {
        use slots::signature::*;

        let entry =
            |this: &mut Self, entry| this.named_index(entry, slots::tensor_map::NAME, slots::tensor_map::TENSOR);
        let items = [
            (INPUTS, self.tables(&signature.inputs, entry)),
            (OUTPUTS, self.tables(&signature.outputs, entry)),
            (KEY, self.text(&signature.key)),
            (SUBGRAPH, Word(signature.subgraph as u32)),
        ];
        self.table(&items)
    }

    fn subgraph(&mut self, subgraph: &'a Subgraph) -> Offset {
        use slots::subgraph::*;

        let items = [
            (TENSORS, self.tables(&subgraph.tensors, Self::tensor)),
            (INPUTS, self.indices(&subgraph.inputs)),
            (OUTPUTS, self.indices(&subgraph.outputs)),
            (OPERATORS, self.tables(&subgraph.operators, Self::operator)),
            (NAME, self.text(&subgraph.name)),
        ];
        self.table(&items)
    }

    fn operator(&mut self, operator: &'a Operator) -> Offset {
        use slots::operator::*;

        let code = *self.code_indices.entry(&operator.code).or_insert_with(|| {
            self.codes.push(&operator.code);
            self.codes.len() as u32 - 1
        });
        let builtin = operator.code.builtin;
        let layout = builtin.options();
        let (tag_slot, options_slot) = match layout.union {
            Union::First => (OPTIONS_TAG, OPTIONS),
            Union::Second => (SECOND_OPTIONS_TAG, SECOND_OPTIONS),
        };
        let options = (layout.tag != 0).then(|| operator.options.encode(builtin, &mut self.builder));
        let inputs: Vec<_> = operator.inputs.iter().map(|&input| optional_index(input)).collect();
        let intermediates = &operator.intermediates;
        let items = [
            (CODE, Word(code)),
            (INPUTS, self.vector(&inputs)),
            (OUTPUTS, self.indices(&operator.outputs)),
            (INTERMEDIATES, if intermediates.is_empty() { Child(None) } else { self.indices(intermediates) }),
            (CUSTOM_OPTIONS, self.unless_empty(&operator.custom_options)),
            (options_slot, Child(options)),
            (tag_slot, Byte(layout.tag)),
        ];
        self.table(&items)
    }

    fn tensor(&mut self, tensor: &'a Tensor) -> Offset {
        use slots::tensor::*;

        let quantized = tensor.quantization != Quantization::default();
        let items = [
            (SHAPE, self.vector(&tensor.shape)),
            (BUFFER, Word(tensor.buffer as u32)),
            (NAME, self.text(&tensor.name)),
            (QUANTIZATION, Child(quantized.then(|| self.quantization(&tensor.quantization)))),
            (SPARSITY, Child(tensor.sparsity.as_ref().map(|sparsity| self.sparsity(sparsity)))),
            (SHAPE_SIGNATURE, self.unless_empty(tensor.shape_signature.as_deref().unwrap_or_default())),
            (TYPE, Byte(tensor.element.code())),
            (IS_VARIABLE, Byte(tensor.is_variable.into())),
            (HAS_RANK, Byte(tensor.has_rank.into())),
        ];
        self.table(&items)
    }

    fn quantization(&mut self, quantization: &Quantization) -> Offset {
        use slots::quantization::*;

        let items = [
            (MIN, self.unless_empty(&quantization.min)),
            (MAX, self.unless_empty(&quantization.max)),
            (SCALE, self.unless_empty(&quantization.scales)),
            (ZERO_POINT, self.unless_empty(&quantization.zero_points)),
            (DETAILS, Child(quantization.blocks.map(|blocks| self.blocks(blocks)))),
            (DIMENSION, Word(quantization.dimension as u32)),
            (DETAILS_TAG, Byte(quantization.blocks.map_or(0, |_| slots::BLOCKWISE_TAG))),
        ];
        self.table(&items)
    }

    fn blocks(&mut self, blocks: Blocks) -> Offset {
        use slots::blockwise::*;

        self.table(&[
            (SCALES, Word(blocks.scales as u32)),
            (ZERO_POINTS, Word(optional_index(blocks.zero_points) as u32)),
            (BLOCK_SIZE, Word(blocks.size as u32)),
        ])
    }

    fn sparsity(&mut self, sparsity: &'a Sparsity) -> Offset {
        use slots::sparsity::*;

        let items = [
            (TRAVERSAL_ORDER, self.indices(&sparsity.traversal_order)),
            (BLOCK_MAP, self.indices(&sparsity.block_map)),
            (DIMENSIONS, self.tables(&sparsity.dimensions, Self::dimension)),
        ];
        self.table(&items)
    }

    fn dimension(&mut self, dimension: &Dimension) -> Offset {
        use slots::dimension::*;

        match dimension {
            Dimension::Dense(size) => self.table(&[(DENSE_SIZE, Word(*size as u32))]),
            Dimension::Compressed { segments, indices } => {
                let (segments_tag, segments) = self.index_vector(segments);
                let (indices_tag, indices) = self.index_vector(indices);
                self.table(&[
                    (SEGMENTS, segments),
                    (INDICES, indices),
                    (SEGMENTS_TAG, segments_tag),
                    (INDICES_TAG, indices_tag),
                    (FORMAT, Byte(1)),
                ])
            }
        }
    }

    /// The tag and the table of the narrowest vector that holds `values`.
    fn index_vector(&mut self, values: &[u32]) -> (Item, Item) {
        use slots::index_tag::*;

        let (tag, vector) = match values.iter().max().copied().unwrap_or(0) {
            ..0x100 => (UINT8, self.vector(&values.iter().map(|&value| value as u8).collect::<Vec<_>>())),
            0x100..0x1_0000 => (UINT16, self.vector(&values.iter().map(|&value| value as u16).collect::<Vec<_>>())),
            _ => (INT32, self.vector(values)),
        };
        (Byte(tag), Child(Some(self.table(&[(slots::index_vector::VALUES, vector)]))))
    }
}

fn optional_index(index: Option<usize>) -> i32 {
    index.map_or(-1, |index| index as i32)
}
