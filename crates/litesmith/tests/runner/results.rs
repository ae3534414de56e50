//! Runs a module before and after its passes, and compares what it computes.

use std::sync::Arc;

use fastrand::Rng;
use litesmith::opt::{self, Options};
use litesmith_interp::quantized::{expressed, stored_as};
use litesmith_interp::{Interpreter, Program};
use litesmith_ir::{DType, Module, Signature, Tensor, Type};
use litesmith_tensor::Complex32;
use litesmith_text::Source;

use super::Verdict;

/// The size of every open dimension, in turn. With none, each is 1 or 4 at random, so that some are broadcast.
const SIZES: [Option<usize>; 6] = [Some(4), Some(7), Some(1), None, None, None];
const TOLERANCE: f64 = 1e-4;

struct Model {
    module: Module,
    program: Arc<Program>,
}

impl Model {
    /// Core ops run as they are written, and source ops as they are lowered.
    fn new(source: &Source) -> Verdict<Model> {
        let parse = |source: &Source| litesmith_text::parse(source).map_err(|error| error.to_string());
        let mut module = parse(source)?;
        if module.all_ops().into_iter().any(|op| module.source_op(op).is_some()) {
            let options = Options { passes: vec!["lower".parse()?], ..Options::default() };
            module = parse(&Source::new("lowered", &super::text_of(opt::run(source, &options))?))?;
        }
        litesmith_core::refine_types(&mut module).map_err(|error| error.to_string())?;
        Ok(Model { program: Arc::new(Program::new(&module).map_err(|error| error.to_string())?), module })
    }

    /// The results of two calls in a row, so that state counts too. Quantized ones come as floats, with their step.
    fn run(&self, key: &str, inputs: &[Tensor]) -> litesmith_ir::Result<Vec<(Tensor, f64)>> {
        let mut interpreter = Interpreter::new(self.program.clone());
        let results = [interpreter.run(key, inputs.to_vec())?, interpreter.run(key, inputs.to_vec())?].concat();
        let yielded = self.module.yielded(self.module.entry(self.module.signature(key)?)?);
        let with_step = |(result, &value)| {
            let element = &self.module.ty(value).element;
            let step = element.quantization().map_or(0.0, |it| it.scales.iter().copied().fold(0.0, f32::max));
            Ok((expressed(result, element)?, f64::from(step)))
        };
        results.iter().zip(yielded.iter().cycle()).map(with_step).collect()
    }
}

/// Integers are small, and in some trials never negative, so that they can serve as indices, axes and sizes.
fn random_input(ty: &Type, size: Option<usize>, trial: usize, random: &mut Rng) -> Verdict<Tensor> {
    let mut open = || size.unwrap_or_else(|| if random.bool() { 1 } else { 4 });
    let shape: Vec<usize> = match &ty.dims {
        Some(dims) => dims.iter().map(|dim| dim.size().unwrap_or_else(&mut open)).collect(),
        None => vec![open(), open()],
    };
    let (count, dtype) = (shape.iter().product(), ty.element.expressed());
    let range = [0..2, -9..10, 0..1, 1..4, 0..4, 1..2][trial].clone();
    let values: Vec<f64> = match dtype {
        DType::String => {
            return Ok(Tensor::from_strings(shape, (0..count).map(|_| vec![random.u8(b'a'..b'e')]).collect()));
        }
        DType::Bool => (0..count).map(|_| random.u8(..2).into()).collect(),
        _ if dtype.is_integer() => (0..count).map(|_| random.i32(range.clone()).into()).collect(),
        _ if dtype.is_numeric() => (0..count).map(|_| random.f64() * 8.0 - 4.0).collect(),
        _ => return Err(format!("no input can be {ty}")),
    };
    let mut tensor = Tensor::from_f64s(dtype, shape, &values);
    if dtype == DType::C64 {
        tensor = tensor.map(|z: Complex32| Complex32::new(z.re, 1.0 - z.re * z.re));
    }
    stored_as(tensor, &ty.element).map_err(|error| error.to_string())
}

fn agree((expected, step): &(Tensor, f64), (found, _): &(Tensor, f64)) -> bool {
    let dtype = expected.dtype();
    if dtype != found.dtype() || expected.shape() != found.shape() || !dtype.real().is_float() {
        return expected == found;
    }
    let parts = |tensor: &Tensor| {
        let count = tensor.bytes().len() / dtype.real().size();
        Tensor::from_bytes(dtype.real(), [count], tensor.bytes()).unwrap().to_f64s()
    };
    let (expected, found) = (parts(expected), parts(found));
    let mean = expected.iter().filter(|x| x.is_finite()).map(|x| x.abs()).sum::<f64>() / expected.len() as f64;
    let tolerance = if dtype.bits() == 16 { 100.0 * TOLERANCE } else { TOLERANCE };
    let is_close = |(a, b): (&f64, f64)| {
        *a == b
            || (a.is_nan() && b.is_nan())
            || (a.is_finite() && (a - b).abs() <= tolerance * (a.abs() + mean) + step + 1e-7)
    };
    expected.iter().zip(found).all(is_close)
}

/// Inputs on which the original fails are outside its contract, but it must take some.
fn compare_signature(before: &Model, after: &Model, signature: &Signature) -> Verdict {
    let (Signature { key, function, .. }, module) = (signature, &before.module);
    let types: Vec<&Type> =
        module.arguments(module.entry(signature).unwrap()).iter().map(|&value| module.ty(value)).collect();
    let (mut random, mut refusals) = (Rng::with_seed(1), Vec::new());
    for (trial, size) in SIZES.into_iter().enumerate() {
        let inputs = types.iter().map(|ty| random_input(ty, size, trial, &mut random)).collect::<Verdict<Vec<_>>>()?;
        let Ok(expected) = before.run(key, &inputs).map_err(|error| refusals.push(error)) else { continue };
        let found =
            after.run(key, &inputs).map_err(|error| format!("@{function} now fails on {inputs:?}:\n{error}"))?;
        if expected.len() != found.len() || !expected.iter().zip(&found).all(|(a, b)| agree(a, b)) {
            return Err(format!(
                "@{function} computes something else on {inputs:?}:\nbefore {expected:?}\nafter {found:?}"
            ));
        }
    }
    match refusals.len() < SIZES.len() {
        true => Ok(()),
        false => Err(format!(
            "@{function} runs on no input; if it cannot, add `// NO-RUN: @{function} why`:\n{}",
            refusals[0]
        )),
    }
}

/// A line `// NO-RUN: @name why` exempts one function, and one that names none exempts the module.
pub fn compare(source: &Source, printed: &str) -> Verdict {
    let exemptions = source.text().lines().filter_map(|line| line.trim().strip_prefix("// NO-RUN:"));
    let exempt: Option<Vec<&str>> = exemptions.map(|line| line.split_whitespace().next()?.strip_prefix('@')).collect();
    let Some(exempt) = exempt else { return Ok(()) };
    let explain = |problem| format!("the module cannot be run; if that is meant, add `// NO-RUN: why`:\n{problem}");
    let (before, after) = (Model::new(source).map_err(explain)?, Model::new(&Source::new("output", printed))?);
    let compared = before.module.signatures.iter().filter(|signature| !exempt.contains(&signature.function.as_str()));
    let problems: Vec<String> =
        compared.filter_map(|signature| compare_signature(&before, &after, signature).err()).collect();
    if problems.is_empty() { Ok(()) } else { Err(problems.join("\n")) }
}
