//! Makes inputs constant.

use litesmith_ir::{CoreOp, DType, Location, Module, Result, Tensor, Type, bail, ensure, error, near_names};
use litesmith_tensor::Number;
use serde_json::Value as Json;

use super::Selection;

impl Selection {
    pub(crate) fn fix_values(&self, module: &mut Module) -> Result<()> {
        for (name, text) in &self.values {
            let names = || module.signatures.iter().flat_map(|signature| &signature.inputs).map(String::as_str);
            if !names().any(|input| input == name) {
                let help = format!("the nearest are {}", near_names(name, names()));
                return Err(error!("the model has no input `{name}` to set").help(help));
            }
            for index in 0..module.signatures.len() {
                fix_value(module, index, name, text)?;
            }
        }
        Ok(())
    }
}

fn fix_value(module: &mut Module, signature: usize, name: &str, text: &str) -> Result<()> {
    let Some(position) = module.signatures[signature].inputs.iter().position(|input| input == name) else {
        return Ok(());
    };
    let mut function = module.function(&module.signatures[signature].function)?.clone();
    let argument = module.arguments(function.body)[position];
    let ty = module.ty(argument);
    let value = parse(text, ty).map_err(|error| error.note(format!("the input `{name}` is {ty}")))?;

    let (ty, first) = (Type::fixed(ty.element.clone(), value.shape()), module.ops(function.body).next());
    let constant =
        module.append(function.body, CoreOp::Const { value: value.into() }, &[], vec![ty], Location::Unknown);
    module.move_to(constant, function.body, first);
    let result = module.result(constant);
    module.replace_uses(argument, result);
    module.remove_argument(function.body, position);
    module.signatures[signature].inputs.remove(position);
    if position < function.argument_attrs.len() {
        function.argument_attrs.remove(position);
    }
    module.add_function(function);
    Ok(())
}

/// One value fills a fixed shape, and a flat list may stand for any shape of its size.
fn parse(text: &str, ty: &Type) -> Result<Tensor> {
    let value = match ty.dtype() {
        DType::String => Tensor::from_strings([], vec![text.into()]),
        dtype if dtype.is_numeric() => parse_numbers(text, dtype)?,
        dtype => bail!("a {dtype} cannot be given a value"),
    };
    match ty.shape() {
        _ if ty.admits(value.shape()) => Ok(value),
        Some(shape) if value.rank() == 0 && ty.element_count().is_some_and(|count| count < 1 << 28) => {
            Ok(value.broadcast_to(&shape))
        }
        Some(shape) if value.rank() == 1 && ty.element_count() == Some(value.len()) => Ok(value.reshaped(shape)),
        _ => Err(error!("the value `{text}` does not have its input's shape")
            .help("write it as nested lists, or fix the shape with `--input` so that one value fills it")),
    }
}

fn parse_numbers(text: &str, dtype: DType) -> Result<Tensor> {
    let invalid = || error!("`{text}` is not a value of type {dtype}");
    if let Some(number) = text.parse::<f64>().ok().filter(|_| dtype.is_float()) {
        return Ok(Tensor::from_f64s(dtype, [], &[number]));
    }
    let lower = text.to_ascii_lowercase();
    let json: Json =
        serde_json::from_str(&lower).or_else(|_| serde_json::from_str(&format!("[{lower}]"))).map_err(|_| invalid())?;
    let (mut shape, mut level) = (Vec::new(), vec![&json]);
    while let Some(Json::Array(first)) = level.first() {
        let rows = level.iter().map(|row| row.as_array().filter(|row| row.len() == first.len()));
        let rows: Option<Vec<_>> = rows.collect();
        ensure!(rows.is_some(), "the lists in `{text}` differ in length");
        shape.push(first.len());
        level = rows.into_iter().flatten().flatten().collect();
    }
    let numbers: Option<Vec<Number>> = level.into_iter().map(|leaf| number(leaf, dtype)).collect();
    Ok(Tensor::from_numbers(dtype, shape, &mut numbers.ok_or_else(invalid)?.into_iter()))
}

/// The number, if the type can hold it.
fn number(leaf: &Json, dtype: DType) -> Option<Number> {
    let integer = leaf.as_bool().map(i128::from).or_else(|| leaf.as_number()?.as_i128());
    match dtype.integer_range().or((dtype == DType::Bool).then_some((0, 1))) {
        Some((least, greatest)) => integer.filter(|value| (least..=greatest).contains(value)).map(Number::Int),
        None => leaf.as_f64().map(Number::Float),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_take_their_inputs_type_and_shape() {
        assert_eq!(parse("False", &Type::unranked(DType::Bool)), Ok(Tensor::scalar(false)));
        assert_eq!(parse(".5", &Type::fixed(DType::F32, &[2])), Ok(Tensor::vector([0.5f32; 2])));
        for text in ["[[1, 2], [3, 4]]", "1,2,3,4"] {
            assert_eq!(parse(text, &Type::fixed(DType::I32, &[2, 2])), Ok(Tensor::new([2, 2], vec![1, 2, 3, 4])));
        }
    }

    #[test]
    fn values_that_do_not_fit_are_refused() {
        let complaint = |text, dtype| parse(text, &Type::fixed(dtype, &[2])).unwrap_err().message().to_owned();
        assert_eq!(complaint("1.5", DType::I32), "`1.5` is not a value of type int32");
        assert_eq!(complaint("300", DType::U8), "`300` is not a value of type uint8");
        assert_eq!(complaint("[[1], []]", DType::I32), "the lists in `[[1], []]` differ in length");
        assert_eq!(complaint("[1, 2, 3]", DType::I32), "the value `[1, 2, 3]` does not have its input's shape");
    }
}
