//! Operations as they stand in text: values go by name, and no dialect is special.

use std::fmt;

use litesmith_ir::{Attr, Attrs, DType, Dim, Element, FromAttr, Location, Spelling, Type};

/// The module attribute that holds the version of the format.
pub const VERSION: &str = "litesmith.version";
/// The module attribute that lists the signatures, where they are not the implied ones.
pub const SIGNATURES: &str = "litesmith.signatures";
/// The attribute that holds the source's names for an op's results.
pub const NAMES: &str = "litesmith.names";
/// Starts the names of our own attributes. MLIR wants a dialect on every attribute of a module.
pub const OWN_PREFIX: &str = "litesmith.";
/// A region of the IR is one list of ops. This op starts each further block in it, and its results are the arguments.
pub const BLOCK_LABEL: &str = "litesmith.block";
/// The attribute that numbers the blocks to which an op may branch.
pub const SUCCESSORS: &str = "litesmith.successors";
pub const SEGMENT_SIZES: &str = "operandSegmentSizes";

#[derive(Default)]
pub struct Operation {
    pub name: String,
    /// Each name, with the number of results that it stands for.
    pub results: Vec<(String, usize)>,
    pub operands: Vec<Operand>,
    pub successors: Vec<String>,
    pub attrs: Attrs,
    pub regions: Vec<Region>,
    /// The types of the results.
    pub types: Vec<Type>,
    pub location: Location,
    /// Where the op's name starts in the text.
    pub offset: usize,
}

#[derive(Clone, Default)]
pub struct Operand {
    pub name: String,
    /// Which of the results of that name.
    pub index: Option<usize>,
    /// Some custom forms leave it out.
    pub ty: Option<Type>,
    pub offset: usize,
}

pub type Region = Vec<Block>;

#[derive(Default)]
pub struct Block {
    pub label: String,
    pub arguments: Vec<Argument>,
    pub ops: Vec<Operation>,
}

#[derive(Clone)]
pub struct Argument {
    pub name: String,
    pub ty: Type,
    pub location: Location,
    pub offset: usize,
}

impl Operation {
    pub fn new(name: impl Into<String>) -> Operation {
        Operation { name: name.into(), ..Operation::default() }
    }

    pub fn dialect(&self) -> &str {
        self.name.split_once('.').map_or("", |(dialect, _)| dialect)
    }

    /// Sets an attribute that belongs to the op's definition.
    pub fn set_property(&mut self, name: &str, value: impl Into<Attr>) {
        self.attrs.set(name, value.into().spelled(Spelling::Property));
    }

    /// Says how many operands each group has, as an op with several groups of any length must.
    pub fn set_segment_sizes(&mut self, sizes: &[usize]) {
        self.set_property(SEGMENT_SIZES, Attr::from(sizes.to_vec()).spelled(Spelling::Array(DType::I32.into())));
    }

    pub fn operand_types(&self) -> Vec<&Type> {
        self.operands.iter().filter_map(|operand| operand.ty.as_ref()).collect()
    }

    /// The block of an op that has one region of one block.
    pub fn only_block(&self) -> Option<&Block> {
        let [region] = self.regions.as_slice() else { return None };
        let [block] = region.as_slice() else { return None };
        Some(block)
    }
}

impl Argument {
    /// For custom forms that give the names in one place and the types in another.
    pub fn zip(names: Vec<String>, types: &[Type], offset: usize) -> Vec<Argument> {
        let argument =
            |(name, ty): (String, &Type)| Argument { name, ty: ty.clone(), location: Location::Unknown, offset };
        names.into_iter().zip(types).map(argument).collect()
    }
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.name)?;
        self.index.map_or(Ok(()), |index| write!(f, "#{index}"))
    }
}

/// A type that is no tensor, such as `i32` or `!stablehlo.token`.
pub fn no_tensor(text: &str) -> Type {
    Type::unranked(Element::NoTensor(text.into()))
}

/// Whether two types are written alike. Open dimensions are never equal in the IR, but always in text.
pub fn same_type(a: &Type, b: &Type) -> bool {
    let same_element = match (&a.element, &b.element) {
        (Element::Other(a), Element::Other(b)) | (Element::NoTensor(a), Element::NoTensor(b)) => {
            a.split(' ').flat_map(str::bytes).eq(b.split(' ').flat_map(str::bytes))
        }
        (a, b) => a == b,
    };
    let sizes = [a, b].map(|ty| ty.dims.iter().flatten().map(Dim::known));
    let [a_sizes, b_sizes] = sizes;
    same_element && a.rank() == b.rank() && a_sizes.eq(b_sizes)
}

pub fn same_types<'a>(a: impl IntoIterator<Item = &'a Type>, b: impl IntoIterator<Item = &'a Type>) -> bool {
    let mut b = b.into_iter();
    a.into_iter().all(|a| b.next().is_some_and(|b| same_type(a, b))) && b.next().is_none()
}

pub fn function_type(inputs: Vec<Type>, results: Vec<Type>) -> Attr {
    Attr::from([inputs, results]).spelled(Spelling::FunctionType)
}

/// The inputs and the results in what [`function_type`] made.
pub fn function_type_parts(attr: &Attr) -> Option<[Vec<Type>; 2]> {
    FromAttr::from_attr(attr)
}

/// The attribute as it is written, whether it is a property or not.
pub fn without_property(attr: &Attr) -> &Attr {
    match attr {
        Attr::Spelled(value, spelling) if **spelling == Spelling::Property => value,
        _ => attr,
    }
}

/// Removes an attribute, and reads it as a `T`.
pub fn take<T: FromAttr>(attrs: &mut Attrs, name: &str) -> Option<T> {
    T::from_attr(without_property(&attrs.remove(name)?))
}
