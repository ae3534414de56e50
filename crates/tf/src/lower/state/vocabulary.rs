//! Text files that fill a table, one entry to a line.

use litesmith_core::SourceOp;
use litesmith_ir::{Attr, Attrs, DType, Result, Tensor, bail, ensure, error};

use crate::conventions::FILES;

const WHOLE_LINE: i64 = -2;
const LINE_NUMBER: i64 = -1;

/// The keys and the values that `InitializeTableFromTextFile` reads from `path`.
pub(super) fn read(op: &SourceOp, path: &str, [key_type, value_type]: [DType; 2]) -> Result<[Tensor; 2]> {
    let mut content = content(&op.module.attrs, path)?.bytes().to_vec();
    content.retain(|&byte| byte != b'\r');
    let mut lines: Vec<&[u8]> = content.strip_suffix(b"\n").unwrap_or(&content).split(|&byte| byte == b'\n').collect();
    if let Ok(wanted) = usize::try_from(op.get_or("vocab_size", -1i64)?) {
        ensure!(wanted <= lines.len(), "`{path}` has {} lines, and the table needs {wanted}", lines.len());
        lines.truncate(wanted);
    }
    if let Some(empty) = lines.iter().position(|line| line.is_empty()) {
        bail!("line {} of `{path}` is empty", empty + 1);
    }
    let column = |index, dtype| {
        column(op, &lines, op.get(index)?, dtype).map_err(|error| error.note(format!("the file is `{path}`")))
    };
    Ok([column("key_index", key_type)?, column("value_index", value_type)?])
}

fn content(module_attrs: &Attrs, path: &str) -> Result<Tensor> {
    let files = if let Some(Attr::Dict(files)) = module_attrs.find(FILES) { files.find(path) } else { None };
    match files {
        Some(Attr::Tensor(bytes)) if bytes.dtype() == DType::U8 => Ok(bytes.values()?),
        Some(Attr::String(fault)) => bail!("{}", String::from_utf8_lossy(fault)),
        _ => Err(error!("the file `{path}` is not with the model")
            .help("copy it into a folder `assets` beside the graph's file")),
    }
}

fn column(op: &SourceOp, lines: &[&[u8]], index: i64, dtype: DType) -> Result<Tensor> {
    let shape = [lines.len()];
    if index == LINE_NUMBER {
        ensure!(dtype.is_integer(), "line numbers cannot be {dtype}");
        let offset: i64 = op.get_or("offset", 0)?;
        return Ok(Tensor::from_i64s(
            dtype,
            shape,
            &Vec::from_iter((0..lines.len() as i64).map(|line| line.wrapping_add(offset))),
        ));
    }
    let delimiter = op.text_or("delimiter", "\t")?.bytes().next().unwrap_or(b'\t');
    let mut fields = Vec::with_capacity(lines.len());
    for (number, &line) in (1..).zip(lines) {
        let field =
            if index == WHOLE_LINE { Some(line) } else { line.split(|&byte| byte == delimiter).nth(index as usize) };
        fields.push(field.ok_or_else(|| error!("line {number} has no column {index}"))?);
    }
    match dtype {
        DType::String => Ok(Tensor::from_strings(shape, fields.iter().map(|field| field.to_vec()).collect())),
        DType::F32 | DType::F64 => Ok(Tensor::from_f64s(dtype, shape, &numbers(&fields, dtype)?)),
        DType::I32 => Ok(Tensor::vector(numbers::<i32>(&fields, dtype)?)),
        DType::I64 => Ok(Tensor::vector(numbers::<i64>(&fields, dtype)?)),
        _ => bail!("values of the type {dtype} cannot be read from text"),
    }
}

fn numbers<T: std::str::FromStr>(fields: &[&[u8]], dtype: DType) -> Result<Vec<T>> {
    let parse = |field: &[u8]| str::from_utf8(field).ok()?.trim().parse().ok();
    let invalid = |number: usize, field: &[u8]| error!("`{}` on line {number} is no {dtype}", field.escape_ascii());
    (1..).zip(fields).map(|(number, field)| parse(field).ok_or_else(|| invalid(number, field))).collect()
}
