//! Lookup tables. Whatever their kind, they are filled at conversion and never change afterwards.

use litesmith_core::{Item, Lowering, Rule, SourceOp};
use litesmith_ir::{CoreOp, DType, Dim, Result, Table, Tensor, Value, ensure, error};
use rustc_hash::FxHashMap;

use super::{Initializing, constant_of, name_of_resource, vocabulary};
use crate::conventions::declared_dims;

const READ_ONLY: &str = "only while the model is loaded, and with constants";

pub(super) const RULES: &[Rule] = &[
    Rule::structural(
        "HashTable HashTableV2 AnonymousHashTable MutableHashTable MutableHashTableV2 AnonymousMutableHashTable \
         MutableHashTableOfTensors MutableHashTableOfTensorsV2 AnonymousMutableHashTableOfTensors \
         MutableDenseHashTable MutableDenseHashTableV2 AnonymousMutableDenseHashTable",
        open,
    )
    .pure()
    .limits("keys are scalars, and no signature changes the table"),
    Rule::structural("InitializeTable InitializeTableV2 LookupTableImport LookupTableImportV2", |cx, op| {
        fill(cx, op, false, |cx, _| given_entries(cx, op))
    })
    .limits("keys and values are constants"),
    Rule::structural("LookupTableInsert LookupTableInsertV2", |cx, op| {
        fill(cx, op, true, |cx, _| given_entries(cx, op))
    })
    .limits(READ_ONLY),
    Rule::structural("InitializeTableFromTextFile InitializeTableFromTextFileV2", |cx, op| {
        fill(cx, op, false, |cx, dtypes| {
            let path = constant_of(cx, op.item(1)?)?.values()?;
            ensure!(path.dtype() == DType::String && path.len() == 1, "the file's name must be one string");
            vocabulary::read(op, &String::from_utf8_lossy(&path.strings()[0]), dtypes)
        })
    })
    .limits("the file is among the model's assets"),
    Rule::structural("LookupTableFind LookupTableFindV2", |cx, op| Ok(vec![Item::Tensor(find(cx, op)?)])).pure(),
    Rule::structural("LookupTableSize LookupTableSizeV2", |cx, op| {
        let [keys, _] = slot(cx, op)?.entries()?;
        Ok(vec![Item::Tensor(cx.constant(Tensor::scalar(keys.len() as i64)))])
    })
    .pure(),
    Rule::structural("LookupTableExport LookupTableExportV2", |cx, op| {
        let slot = slot(cx, op)?;
        ensure!(slot.reserved_keys.is_empty(), "the buckets of a dense table cannot be exported");
        Ok(slot.entries()?.map(|part| Item::Tensor(cx.constant(part))).to_vec())
    })
    .pure()
    .limits("entries come in the order in which they were given"),
];

#[derive(Default)]
struct Tables(FxHashMap<String, Slot>);

struct Slot {
    name: String,
    dtypes: [DType; 2],
    value_shape: Vec<usize>,
    is_mutable: bool,
    /// The keys that mark a dense table's unused buckets.
    reserved_keys: Vec<Tensor>,
    /// Distinct keys and a value for each, or why they are not known.
    entries: Option<Result<[Tensor; 2]>>,
}

struct Handle(String);

fn open(cx: &mut Lowering, op: &SourceOp) -> Result<Vec<Item>> {
    // Nodes of different functions may have the same name, so a table that is not shared is known by its op.
    let name = match op.text_or("shared_name", "")?.as_str() {
        "" if matches!(&cx.location, litesmith_ir::Location::Node { function: Some(_), .. }) => {
            format!("table_{}", op.id.index())
        }
        _ => name_of_resource(cx, op),
    };
    let dtypes: [DType; 2] = [op.get("key_dtype")?, op.get("value_dtype")?];
    let holds_data = |dtype: &DType| dtype.is_numeric() || *dtype == DType::String;
    ensure!(dtypes.iter().all(holds_data), "a table from {} to {} is not supported", dtypes[0], dtypes[1]);
    let value_shape =
        declared_dims(op.attrs, "value_shape").unwrap_or_default().iter().map(Dim::size).collect::<Option<_>>();
    let value_shape: Vec<usize> = value_shape.ok_or_else(|| error!("a table's values must have a fixed shape"))?;
    let reserved_keys: Vec<Tensor> =
        op.items.iter().map(|key| Ok(constant_of(cx, key)?.values()?)).collect::<Result<_>>()?;
    ensure!(reserved_keys.iter().all(|key| key.rank() == 0), "a table whose keys are vectors is not supported");
    let is_mutable = op.name.contains("Mutable");
    let slot = Slot { name: name.clone(), dtypes, value_shape, is_mutable, reserved_keys, entries: None };
    cx.state::<Tables>().0.entry(name.clone()).or_insert(slot);
    Ok(vec![Item::new_handle(Handle(name))])
}

fn slot<'a>(cx: &'a mut Lowering, op: &SourceOp) -> Result<&'a mut Slot> {
    let Handle(name) = op.item(0)?.handle("a table")?;
    cx.state::<Tables>().0.get_mut(name).ok_or_else(|| error!("the model has no table `{name}`"))
}

fn given_entries(cx: &Lowering, op: &SourceOp) -> Result<[Tensor; 2]> {
    let part = |index| Ok::<_, litesmith_ir::Diagnostic>(constant_of(cx, op.item(index)?)?.values()?);
    Ok([part(1)?, part(2)?])
}

/// A table that cannot be filled fails the lookups in it, and nothing else.
fn fill(
    cx: &mut Lowering,
    op: &SourceOp,
    keeps_old: bool,
    entries: impl FnOnce(&Lowering, [DType; 2]) -> Result<[Tensor; 2]>,
) -> Result<Vec<Item>> {
    let (is_initializing, location) = (cx.state::<Initializing>().0, cx.location.clone());
    let Slot { dtypes, is_mutable, .. } = *slot(cx, op)?;
    if is_mutable && !is_initializing {
        return Err(error!("LiteRT's tables cannot change while the model runs")
            .help("leave this signature out with `--signature`, or keep the values in a variable"));
    }
    let entries = entries(cx, dtypes);
    let slot = slot(cx, op)?;
    if is_mutable || !matches!(slot.entries, Some(Ok(_))) {
        slot.entries = Some(entries.and_then(|new| slot.merged(new, keeps_old)).map_err(|error| error.at(&location)));
    }
    Ok(Vec::new())
}

/// The bytes of each element, or of each row of `width` elements.
fn rows(tensor: &Tensor, width: usize) -> Vec<&[u8]> {
    match tensor.dtype() {
        DType::String => tensor.strings().iter().map(Vec::as_slice).collect(),
        dtype => tensor.bytes().chunks(dtype.size() * width.max(1)).collect(),
    }
}

impl Slot {
    fn shape_of_values(&self, count: usize) -> Vec<usize> {
        [&[count], &self.value_shape[..]].concat()
    }

    fn entries(&self) -> Result<[Tensor; 2]> {
        match &self.entries {
            Some(entries) => {
                entries.clone().map_err(|error| error.note(format!("this op fills the table `{}`", self.name)))
            }
            None if self.is_mutable => {
                Ok([Tensor::zeros(self.dtypes[0], [0]), Tensor::zeros(self.dtypes[1], self.shape_of_values(0))])
            }
            None => Err(error!("nothing fills the table `{}`", self.name)
                .help("keep the table's initializer in the graph, or convert the SavedModel")),
        }
    }

    /// The entries with each key once. Of a mutable table's values for one key, the last stays.
    fn merged(&self, [keys, values]: [Tensor; 2], keeps_old: bool) -> Result<[Tensor; 2]> {
        let width = litesmith_tensor::element_count(&self.value_shape).unwrap_or(usize::MAX);
        let fits = [keys.dtype(), values.dtype()] == self.dtypes && keys.len().checked_mul(width) == Some(values.len());
        ensure!(fits, "the keys and values do not fit the table");
        let mut parts = [keys.reshaped([keys.len()]), values.reshaped(self.shape_of_values(keys.len()))];
        if keeps_old {
            let old = self.entries()?;
            parts = [0, 1].map(|part| Tensor::concat(&[&old[part], &parts[part]], 0));
        }
        let [keys, values] = &parts;
        let reserved: Vec<&[u8]> = self.reserved_keys.iter().flat_map(|key| rows(key, 1)).collect();
        let (mut positions, mut kept) = (FxHashMap::default(), Vec::new());
        let value_rows = rows(values, width);
        for (row, key) in rows(keys, 1).into_iter().enumerate().filter(|(_, key)| !reserved.contains(key)) {
            let position = *positions.entry(key).or_insert(kept.len());
            kept.resize(kept.len().max(position + 1), row);
            let agrees = self.is_mutable || value_rows.get(kept[position]) == value_rows.get(row);
            ensure!(agrees, "entries {} and {row} give one key different values", kept[position]);
            kept[position] = row;
        }
        let starts: Vec<usize> = kept.iter().map(|row| row * width).collect();
        Ok([keys.gathered(&[kept.len()], &kept, 1), values.gathered(&self.shape_of_values(kept.len()), &starts, width)])
    }
}

fn look_up(cx: &mut Lowering, name: String, [keys, values]: [Tensor; 2], operands: [Value; 2]) -> Result<Value> {
    if cx.table(&name).is_err() {
        cx.tables.push(Table { name: name.clone(), keys: keys.into(), values: values.into() });
    }
    cx.emit(CoreOp::TableFind { name }, &operands)
}

fn find(cx: &mut Lowering, op: &SourceOp) -> Result<Value> {
    let slot = slot(cx, op)?;
    let (name, [keys, values]) = (slot.name.clone(), slot.entries()?);
    let (wanted, default) = (op.input(1)?, op.input(2)?);
    if keys.is_empty() {
        let dims = [cx.dims(wanted)?, values.shape()[1..].iter().map(|&size| size.into()).collect()].concat();
        return cx.broadcast_to(default, &dims);
    }
    if values.rank() == 1 && cx.ty(default).rank() == Some(0) {
        return look_up(cx, name, [keys, values], [wanted, default]);
    }
    // A core table maps to scalars and has one default, so it gives the row, and the rest is done here.
    let (missing, numbers) = (cx.constant(Tensor::scalar(-1i64)), Tensor::vector(Vec::from_iter(0..keys.len() as i64)));
    let row = look_up(cx, format!("{name}/rows"), [keys, numbers], [wanted, missing])?;
    let (mut is_found, row) = (cx.greater_equal(row, 0)?, cx.maximum(row, 0)?);
    for _ in 1..values.rank() {
        is_found = cx.expand_dims(is_found, -1)?;
    }
    let values = cx.constant(values);
    let found = cx.gather(values, row, 0)?;
    cx.select(is_found, found, default)
}
