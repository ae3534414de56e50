//! What MLIR text says about a value apart from its meaning, kept so that the text can be written back.

use crate::{Attr, Attrs, Element, Module, OpKind, Type};

/// How an attribute is written, where that is not the usual way for its value.
#[derive(Clone, Debug, PartialEq)]
pub enum Spelling {
    /// With this type after it: `1 : i32`, `dense<1> : tensor<2xindex>`.
    Typed(Type),
    /// A list, as `array<i64: 1, 2>`.
    Array(Element),
    /// A string, as `#stablehlo<precision HIGH>`.
    Enum { dialect: String, kind: String },
    /// A dictionary or a symbol, as the dialect attribute of this name: `#stablehlo.gather<offset_dims = [1]>`.
    Record(String),
    /// A list of two lists of types, as `(i32) -> i32`.
    FunctionType,
    /// A tensor, as `dense_resource<name>` with its bytes at the end of the file.
    Resource { name: String, alignment: u32 },
    /// Among an op's properties, between `<{` and `}>`.
    Property,
}

impl Attr {
    pub fn spelled(self, spelling: Spelling) -> Attr {
        Attr::Spelled(Box::new(self), Box::new(spelling))
    }

    /// The value, whatever its spelling.
    pub fn plain(&self) -> &Attr {
        if let Attr::Spelled(value, _) = self { value.plain() } else { self }
    }

    fn forget_spellings(&mut self) {
        match self {
            Attr::Spelled(..) => {
                *self = self.plain().clone();
                self.forget_spellings();
            }
            Attr::Element(element) | Attr::Type(Type { element, .. }) => *element = element.plain().clone(),
            Attr::List(items) => items.iter_mut().for_each(Attr::forget_spellings),
            Attr::Dict(attrs) | Attr::Symbol(_, attrs) => attrs.forget_spellings(),
            _ => {}
        }
    }
}

impl Attrs {
    pub fn forget_spellings(&mut self) {
        self.values_mut().for_each(Attr::forget_spellings);
    }
}

impl Element {
    pub fn spelled(self, text: impl Into<String>) -> Element {
        Element::Spelled((self.plain().clone(), text.into()).into())
    }

    /// The meaning, whatever its spelling.
    pub fn plain(&self) -> &Element {
        if let Element::Spelled(spelled) = self { &spelled.0 } else { self }
    }
}

impl Module {
    /// Leaves the functions with plain types and attributes, like those of a model that never was text.
    pub fn forget_spellings(&mut self) {
        let mut values: Vec<_> = self.functions().iter().flat_map(|f| self.arguments(f.body)).copied().collect();
        for op in self.all_ops() {
            values.extend(self.results(op));
            values.extend(self.regions(op).iter().flat_map(|&region| self.arguments(region)));
            if let OpKind::Source(source) = self.kind_mut(op) {
                source.attrs.forget_spellings();
            }
        }
        for value in values {
            if let Element::Spelled(spelled) = &self.ty(value).element {
                let plain = self.ty(value).with_element(spelled.0.clone());
                self.set_type(value, plain);
            }
        }
        self.attrs.forget_spellings();
    }
}
