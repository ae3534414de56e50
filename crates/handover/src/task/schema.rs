//! The flatbuffer of `TFLITE_METADATA`, as far as the picture tasks read it.

use flatbuffers::FlatBufferBuilder;
use litesmith_formats::flatbuffer::Item::{Byte, Child, Word};
use litesmith_formats::flatbuffer::{Build, Checked, Flatbuffer, Item, Offset, Table};

const IDENTIFIER: &str = "M001";
/// The first version of the schema that has groups of tensors.
const MIN_PARSER_VERSION: &str = "1.2.0";

/// The fields of each table, and the members of each enum and union.
mod model {
    pub const NAME: u16 = 0;
    pub const SUBGRAPHS: u16 = 3;
    pub const MIN_PARSER_VERSION: u16 = 7;
}
mod subgraph {
    pub const INPUTS: u16 = 2;
    pub const OUTPUTS: u16 = 3;
    pub const OUTPUT_GROUPS: u16 = 8;
}
mod tensor {
    pub const NAME: u16 = 0;
    pub const CONTENT: u16 = 3;
    pub const PROCESS_UNITS: u16 = 4;
    pub const FILES: u16 = 6;
}
const FEATURE: u8 = 1;
const IMAGE: u8 = 2;
const BOUNDING_BOX: u8 = 3;
const RGB: u8 = 1;
const BOUNDARIES: u8 = 1;
const NORMALIZATION: u8 = 1;
const AXIS_LABELS: u8 = 2;
const VALUE_LABELS: u8 = 3;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metadata {
    pub name: String,
    pub inputs: Vec<TensorMetadata>,
    pub outputs: Vec<TensorMetadata>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct TensorMetadata {
    pub name: String,
    /// It is written, and not read back.
    pub content: Content,
    /// What is taken from each channel of a pixel, and what the rest is divided by.
    pub normalization: Option<[Vec<f32>; 2]>,
    pub label_file: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Content {
    #[default]
    Feature,
    Picture,
    /// A number for each box.
    OfBoxes,
    /// Top, left, bottom and right, as shares of the picture.
    Boxes,
}

#[derive(Default)]
struct Encoder(FlatBufferBuilder<'static>);

impl Build for Encoder {
    fn builder(&mut self) -> &mut FlatBufferBuilder<'static> {
        &mut self.0
    }
}

impl Encoder {
    fn content(&mut self, content: Content) -> Offset {
        let (kind, properties) = match content {
            Content::Feature | Content::OfBoxes => (FEATURE, self.table(&[])),
            Content::Picture => (IMAGE, self.table(&[(0, Byte(RGB))])),
            Content::Boxes => {
                // Where left, top, right and bottom stand.
                let order = self.vector(&[1u32, 0, 3, 2]);
                (BOUNDING_BOX, self.table(&[(0, order), (1, Byte(BOUNDARIES))]))
            }
        };
        let is_per_box = matches!(content, Content::OfBoxes | Content::Boxes);
        let axes = is_per_box.then(|| self.table(&[(0, Word(2)), (1, Word(2))]));
        self.table(&[(0, Byte(kind)), (1, properties.into()), (2, Child(axes))])
    }

    fn tensor(&mut self, described: &TensorMetadata) -> Offset {
        let (name, content) = (self.text(&described.name), self.content(described.content));
        let mut fields = vec![(tensor::NAME, name), (tensor::CONTENT, content.into())];
        if let Some([mean, deviation]) = &described.normalization {
            let options = [(0, self.vector(mean)), (1, self.vector(deviation))];
            let options = self.table(&options);
            let unit = self.table(&[(0, Byte(NORMALIZATION)), (1, options.into())]);
            fields.push((tensor::PROCESS_UNITS, self.vector(&[unit])));
        }
        if let Some(file) = &described.label_file {
            let kind = if described.content == Content::OfBoxes { VALUE_LABELS } else { AXIS_LABELS };
            let name = self.text(file);
            let file = self.table(&[(0, name), (2, Byte(kind))]);
            fields.push((tensor::FILES, self.vector(&[file])));
        }
        self.table(&fields)
    }

    /// The outputs that have an entry for each box belong together.
    fn groups(&mut self, outputs: &[TensorMetadata]) -> Item {
        let members = outputs.iter().filter(|output| output.content != Content::Feature);
        let names: Vec<Offset> = members.map(|output| self.string(&output.name)).collect();
        if names.is_empty() {
            return Child(None);
        }
        let fields = [(0, self.text("detection_result")), (1, self.vector(&names))];
        let group = self.table(&fields);
        self.vector(&[group])
    }
}

impl Metadata {
    pub fn encode(&self) -> Vec<u8> {
        let mut encoder = Encoder::default();
        let fields = [
            (subgraph::INPUTS, encoder.tables(&self.inputs, Encoder::tensor)),
            (subgraph::OUTPUTS, encoder.tables(&self.outputs, Encoder::tensor)),
            (subgraph::OUTPUT_GROUPS, encoder.groups(&self.outputs)),
        ];
        let main = encoder.table(&fields);
        let fields = [
            (model::NAME, encoder.text(&self.name)),
            (model::SUBGRAPHS, encoder.vector(&[main])),
            (model::MIN_PARSER_VERSION, encoder.text(MIN_PARSER_VERSION)),
        ];
        let root = encoder.table(&fields);
        encoder.0.finish(root, Some(IDENTIFIER));
        encoder.0.finished_data().to_vec()
    }

    pub fn decode(bytes: &[u8]) -> Checked<Metadata> {
        let file = Flatbuffer::new(bytes);
        let root = file.root()?;
        let sides = |main: Table| {
            Ok((main.tables(subgraph::INPUTS, decode_tensor)?, main.tables(subgraph::OUTPUTS, decode_tensor)?))
        };
        let (inputs, outputs) = root.tables(model::SUBGRAPHS, sides)?.into_iter().next().unwrap_or_default();
        Ok(Metadata { name: root.text(model::NAME)?, inputs, outputs })
    }
}

fn decode_tensor(table: Table) -> Checked<TensorMetadata> {
    let normalization = |unit: Table| match (unit.scalar(0, 0u8)?, unit.table(1)?) {
        (NORMALIZATION, Some(options)) => Ok(Some([options.vector(0)?, options.vector(1)?])),
        _ => Ok(None),
    };
    let labels =
        |file: Table| matches!(file.scalar(2, 0)?, AXIS_LABELS | VALUE_LABELS).then(|| file.text(0)).transpose();
    Ok(TensorMetadata {
        name: table.text(tensor::NAME)?,
        content: Content::default(),
        normalization: table.tables(tensor::PROCESS_UNITS, normalization)?.into_iter().flatten().next(),
        label_file: table.tables(tensor::FILES, labels)?.into_iter().flatten().next(),
    })
}
