//! Calibration data in NumPy's files.

use std::ops::Range;
use std::path::{Path, PathBuf};

use litesmith_formats::{StoredArray, read_arrays};
use litesmith_ir::{Module, Result, Tensor, ensure, error};
use litesmith_quant::{Sample, Samples};
use rustc_hash::FxHashSet;

use crate::{SignatureInfo, TensorInfo, inputs};

pub(super) type Arrays = Vec<(String, StoredArray)>;

/// The samples of some files, which stay mapped.
pub(super) struct Data<'a> {
    parts: Vec<Part<'a>>,
    /// The index of each part's first sample, and then the total.
    starts: Vec<usize>,
}

/// What one file has for one signature.
struct Part<'a> {
    path: PathBuf,
    signature: &'a SignatureInfo,
    /// By the position of their inputs.
    columns: Vec<Column>,
}

struct Column {
    array: StoredArray,
    layout: Layout,
    count: usize,
}

/// How an array holds the values of an input.
#[derive(Clone, Copy)]
enum Layout {
    /// This many rows make a sample.
    Rows(usize),
    /// The samples are stacked along an axis that the input does not have.
    Stacked,
    /// It is one sample, with or without the batch axis.
    Single,
}

/// The `.npz` and `.npy` files of a folder in order, or the one file that is named.
pub(super) fn files(path: &Path) -> Result<Vec<(PathBuf, Arrays)>> {
    let mut paths = vec![path.to_owned()];
    if path.is_dir() {
        let entries = std::fs::read_dir(path).map_err(|cause| error!("cannot read `{}`: {cause}", path.display()))?;
        let is_array = |path: &PathBuf| {
            let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            !is_hidden
                && path
                    .extension()
                    .is_some_and(|ending| ending.eq_ignore_ascii_case("npz") || ending.eq_ignore_ascii_case("npy"))
        };
        paths = entries.filter_map(|entry| Some(entry.ok()?.path())).filter(is_array).collect();
        paths.sort();
        ensure!(!paths.is_empty(), "the folder `{}` holds no .npz or .npy file to calibrate with", path.display());
    }
    paths.into_iter().map(|path| read_arrays(&path).map(|arrays| (path, arrays))).collect()
}

impl<'a> Data<'a> {
    /// Each file feeds every signature that it has all the inputs of. Arrays called `KEY/NAME` are for one alone.
    pub fn new(files: Vec<(PathBuf, Arrays)>, module: &Module, signatures: &'a [SignatureInfo]) -> Result<Data<'a>> {
        let mut parts = Vec::new();
        for (path, arrays) in files {
            let tried = signatures
                .iter()
                .filter(|signature| !signature.inputs.is_empty())
                .map(|s| Part::new(&path, &arrays, s));
            let (fitting, failures): (Vec<_>, Vec<_>) = tried.partition(Result::is_ok);
            if let Some(Err(error)) = failures.into_iter().next().filter(|_| fitting.is_empty()) {
                return Err(error.note(format!("the calibration data is in `{}`", path.display())));
            }
            parts.extend(fitting.into_iter().flatten());
        }
        ensure!(!parts.is_empty(), "the model has no input to calibrate with");
        // Keras exports one function under two keys, and one run of it is enough.
        let mut seen = FxHashSet::default();
        parts.retain(|part| {
            seen.insert((part.path.clone(), module.signature(&part.signature.key).ok().map(|s| &s.function)))
        });
        let starts = parts.iter().fold(vec![0], |mut starts, part| {
            starts.push(starts[starts.len() - 1] + part.columns[0].count);
            starts
        });
        Ok(Data { parts, starts })
    }

    fn locate(&self, index: usize) -> (&Part<'a>, usize) {
        let part = self.starts.partition_point(|&start| start <= index) - 1;
        (&self.parts[part], index - self.starts[part])
    }
}

impl<'a> Part<'a> {
    fn new(path: &Path, arrays: &Arrays, signature: &'a SignatureInfo) -> Result<Part<'a>> {
        let prefix = format!("{}/", signature.key);
        let own = arrays.iter().filter_map(|(name, array)| Some((name.strip_prefix(&prefix)?, array)));
        let mut own: Vec<(&str, &StoredArray)> = own.collect();
        if own.is_empty() {
            own = arrays.iter().map(|(name, array)| (name.as_str(), array)).collect();
        }
        // Data sets often hold labels too.
        let is_input = |name: &str| signature.inputs.iter().any(|input| input.name == name);
        if own.iter().filter(|(name, _)| is_input(name)).count() == signature.inputs.len() {
            own.retain(|(name, _)| is_input(name));
        }
        let names: Vec<&str> = own.iter().map(|(name, _)| *name).collect();
        let columns = inputs::positions(signature, &names).and_then(|positions| {
            signature
                .inputs
                .iter()
                .zip(positions)
                .map(|(input, position)| Column::new(own[position].1, input))
                .collect()
        });
        let columns: Vec<Column> = columns.map_err(|error| inputs::with_inputs_listed(error, signature))?;
        for (column, input) in columns.iter().zip(&signature.inputs) {
            let (first, count) = (&signature.inputs[0].name, columns[0].count);
            ensure!(
                column.count == count,
                "there are {count} samples for `{first}`, and {} for `{}`",
                column.count,
                input.name
            );
        }
        Ok(Part { path: path.to_owned(), signature, columns })
    }
}

impl Column {
    fn new(array: &StoredArray, input: &TensorInfo) -> Result<Column> {
        let (shape, name) = (array.shape(), &input.name);
        let sizes = input.shape.clone().unwrap_or_else(|| vec![None; shape.len()]);
        let fits = |shape: &[usize], sizes: &[Option<usize>]| {
            shape.len() == sizes.len()
                && shape.iter().zip(sizes).all(|(&given, size)| size.is_none_or(|size| size == given))
        };
        let (layout, count) = match (shape.split_first(), sizes.split_first()) {
            (Some((&rows, rest)), Some((batch, others))) if fits(rest, others) => {
                let batch = batch.unwrap_or(1).max(1);
                (Layout::Rows(batch), rows / batch)
            }
            (Some((&rows, rest)), _) if fits(rest, &sizes) => (Layout::Stacked, rows),
            (_, Some((None | Some(1), others))) if fits(shape, others) => (Layout::Single, 1),
            (None, None) => (Layout::Single, 1),
            _ => {
                return Err(error!("the samples for `{name}` have the wrong shape, {shape:?}")
                    .help("stack them along the first axis, so that sample `i` is `array[i : i + 1]`"));
            }
        };
        ensure!(count > 0, "there is no sample for `{name}`: its array has the shape {shape:?}");
        Ok(Column { array: array.clone(), layout, count })
    }

    fn sample(&self, index: usize, input: &TensorInfo) -> Tensor {
        let rows = |rows: Range<usize>| self.array.rows(rows);
        match self.layout {
            Layout::Rows(batch) => rows(index * batch..(index + 1) * batch),
            Layout::Stacked => rows(index..index + 1).reshaped(&self.array.shape()[1..]),
            Layout::Single if input.shape.as_ref().is_some_and(|sizes| !sizes.is_empty()) => {
                self.array.to_tensor().reshaped([&[1], self.array.shape()].concat())
            }
            Layout::Single => self.array.to_tensor(),
        }
    }
}

impl Samples for Data<'_> {
    fn count(&self) -> usize {
        self.starts[self.parts.len()]
    }

    fn get(&self, index: usize) -> Result<Sample> {
        let (Part { signature, columns, .. }, index) = self.locate(index);
        let fitted = |(column, input): (&Column, &TensorInfo)| inputs::fitted(input, &column.sample(index, input));
        Ok(Sample {
            signature: signature.key.clone(),
            inputs: columns.iter().zip(&signature.inputs).map(fitted).collect::<Result<_>>()?,
        })
    }

    fn describe(&self, index: usize) -> String {
        let (part, index) = self.locate(index);
        format!("sample {index} of `{}`", part.path.display())
    }
}
