//! What `jax.export.Exported.serialize` writes: a flatbuffer with an artifact, and all that its caller must know.

use std::collections::HashMap;

use litesmith_formats::flatbuffer::{Checked, Damage, Flatbuffer, Table};
use litesmith_ir::{DType, Dim, Function, Module, Result, Signature, Type, ensure, error};
use litesmith_tensor::Bytes;

use super::{MAIN, convention, names};
use crate::artifact::is_artifact;

/// The fields of the root table.
mod field {
    pub const VERSION: u16 = 0;
    pub const INPUTS: u16 = 3;
    pub const PLATFORMS: u16 = 9;
    pub const ARTIFACT: u16 = 13;
    pub const CALLING_CONVENTION: u16 = 14;
    pub const KEPT_INPUTS: u16 = 15;
    pub const DISTINCT_ARRAYS: u16 = 19;
    pub const INPUT_INDICES: u16 = 22;
}

/// The fields of the table that describes an array.
mod array {
    pub const SHAPE: u16 = 1;
    pub const DTYPE: u16 = 2;
}

const NEWEST_VERSION: u16 = 11;

#[derive(Clone)]
struct Array {
    /// Numbers, or expressions in symbols such as `2*b`.
    shape: Vec<String>,
    dtype: u8,
}

pub struct Exported {
    pub artifact: Bytes,
    version: u16,
    calling_convention: u16,
    platforms: Vec<String>,
    inputs: Vec<Array>,
    /// The positions of the inputs that the artifact takes. JAX leaves out those that are unused.
    kept_inputs: Vec<u16>,
}

/// The format has no magic number, but its artifact has.
pub fn recognizes(bytes: &[u8]) -> bool {
    let file = Flatbuffer::new(bytes);
    let artifact = file.root().and_then(|root| root.extent(field::ARTIFACT, 1));
    artifact.is_ok_and(|range| range.is_some_and(|range| is_artifact(&bytes[range])))
}

impl Exported {
    pub fn read(bytes: &Bytes) -> Result<Exported> {
        let exported = Exported::decode(bytes)?;
        let version = exported.version;
        if version > NEWEST_VERSION {
            return Err(error!(
                "this file from `jax.export` has version {version}, and the newest known is {NEWEST_VERSION}"
            )
            .help("update litesmith, or write the `mlir_module_serialized` of the export to a file"));
        }
        convention::check_version(exported.calling_convention.into())?;
        Ok(exported)
    }

    fn decode(bytes: &Bytes) -> Checked<Exported> {
        let file = Flatbuffer::new(bytes);
        let root = file.root()?;
        let array =
            |table: Table| Ok(Array { shape: table.texts(array::SHAPE)?, dtype: table.scalar(array::DTYPE, 0)? });
        let mut inputs = root.tables(field::INPUTS, array)?;
        if inputs.is_empty() {
            let distinct = root.tables(field::DISTINCT_ARRAYS, array)?;
            for index in root.vector::<u32>(field::INPUT_INDICES)? {
                let input = distinct.get(index as usize).ok_or_else(|| Damage("an input has no type".into()))?;
                file.spend(input.shape.iter().map(|size| size.len() + size_of::<String>()).sum())?;
                inputs.push(input.clone());
            }
        }
        Ok(Exported {
            artifact: bytes.slice(root.extent(field::ARTIFACT, 1)?.unwrap_or_default()),
            version: root.scalar(field::VERSION, 0)?,
            calling_convention: root.scalar(field::CALLING_CONVENTION, 0)?,
            platforms: root.texts(field::PLATFORMS)?,
            inputs,
            kept_inputs: root.vector(field::KEPT_INPUTS)?,
        })
    }

    /// Makes the artifact's `main` take what the Python function took.
    pub fn apply_to(&self, module: &mut Module) -> Result<Signature> {
        let main = convention::keep_arrays(module, MAIN, &self.platforms)?;
        let arguments = module.arguments(main.body).to_vec();
        let fits = self.kept_inputs.len() == arguments.len()
            && self.kept_inputs.is_sorted_by(|a, b| a < b)
            && self.kept_inputs.last().is_none_or(|&last| usize::from(last) < self.inputs.len());
        if !fits {
            return Err(Damage("its inputs are not those of its artifact".into()).into());
        }
        let mut kept = self.kept_inputs.iter().zip(arguments).zip(names::of_arguments(module, &main)).peekable();
        let (body, mut symbols, mut names) = (module.new_block([]), HashMap::new(), Vec::new());
        for (position, input) in self.inputs.iter().enumerate() {
            let dims = input.dims(&mut symbols);
            let Some(((_, old), name)) = kept.next_if(|((kept, _), _)| usize::from(**kept) == position) else {
                module.add_argument(body, input.unused_type(dims)?);
                names.push(None);
                continue;
            };
            let ty = related(module.ty(old), &dims);
            let new = module.add_argument(body, ty);
            module.replace_uses(old, new);
            names.push(name);
        }
        for op in module.ops(main.body).collect::<Vec<_>>() {
            module.move_to(op, body, None);
        }
        let main = Function { body, argument_attrs: Vec::new(), ..main };
        let signature = names::signature(names::DEFAULT_KEY, module, &main, names);
        module.add_function(main);
        Ok(signature)
    }
}

/// The declared type, with the given symbols for its open dimensions. It has one more axis for a random key.
fn related(declared: &Type, symbolic: &[Dim]) -> Type {
    let mut ty = declared.clone();
    for (dim, symbol) in ty.dims.iter_mut().flatten().zip(symbolic).filter(|(dim, _)| !dim.is_known()) {
        *dim = symbol.clone();
    }
    ty
}

impl Array {
    /// Sizes that are written alike are equal.
    fn dims<'a>(&'a self, symbols: &mut HashMap<&'a str, Dim>) -> Vec<Dim> {
        let dim = |size: &'a String| match size.parse::<u32>() {
            Ok(size) => Dim::Known(size.into()),
            Err(_) => symbols.entry(size).or_insert_with(Dim::fresh).clone(),
        };
        self.shape.iter().map(dim).collect()
    }

    /// The type of an input that the artifact does not declare.
    fn unused_type(&self, mut dims: Vec<Dim>) -> Result<Type> {
        use DType::*;
        const DTYPES: [DType; 17] =
            [Bool, I8, I16, I32, I64, U8, U16, U32, U64, F16, F32, F64, C64, C128, BF16, I4, U4];
        const THREEFRY_KEY: u8 = 27;
        const OTHER_KEYS: [u8; 2] = [28, 29];
        if let Some(&dtype) = DTYPES.get(usize::from(self.dtype)) {
            return Ok(Type::new(dtype, dims));
        }
        let is_key = self.dtype == THREEFRY_KEY || OTHER_KEYS.contains(&self.dtype);
        ensure!(is_key, "an unused input has a type that LiteRT lacks; export the function without it");
        dims.push(Dim::Known(if self.dtype == THREEFRY_KEY { 2 } else { 4 }));
        Ok(Type::new(U32, dims))
    }
}
