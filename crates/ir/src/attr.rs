use litesmith_tensor::{Constant, DType};

use crate::{Element, Result, Spelling, Type, error};

/// A value that is fixed when the graph is built. The kinds are MLIR's.
#[derive(Clone, Debug, PartialEq)]
pub enum Attr {
    Unit,
    Bool(bool),
    Int(i64),
    Float(f64),
    /// Bytes, which are text more often than not.
    String(Vec<u8>),
    Element(Element),
    Type(Type),
    /// A shape with negative open dimensions, or `None` for any rank.
    Shape(Option<Vec<i64>>),
    Tensor(Constant),
    /// The name of a function, with the attributes that it is called with.
    Symbol(String, Attrs),
    List(Vec<Attr>),
    Dict(Attrs),
    /// An attribute of another dialect, as MLIR text.
    Other(String),
    /// A value that MLIR text wrote in a way of its own. Readers of attributes see the value alone.
    Spelled(Box<Attr>, Box<Spelling>),
}

impl Attr {
    pub fn symbol(name: impl Into<String>) -> Attr {
        Attr::Symbol(name.into(), Attrs::default())
    }

    /// The names of the functions that this attribute refers to.
    pub fn symbols(&self) -> Vec<&str> {
        match self.plain() {
            Attr::Symbol(name, _) => vec![name],
            Attr::List(items) => items.iter().flat_map(Attr::symbols).collect(),
            _ => Vec::new(),
        }
    }
}

/// A type that an attribute can be read as.
pub trait FromAttr: Sized {
    fn from_attr(attr: &Attr) -> Option<Self>;
}

macro_rules! conversions {
    ($($rust:ty: $value:ident => $to:expr, $($pattern:pat => $from:expr),+;)*) => {$(
        impl From<$rust> for Attr {
            fn from($value: $rust) -> Attr {
                $to
            }
        }

        impl FromAttr for $rust {
            fn from_attr(attr: &Attr) -> Option<$rust> {
                match attr.plain() {
                    $($pattern => $from,)+
                    _ => None,
                }
            }
        }
    )*};
}

conversions! {
    bool: x => Attr::Bool(x), Attr::Bool(x) => Some(*x), Attr::Int(x) => Some(*x != 0), Attr::Unit => Some(true);
    i64: x => Attr::Int(x), Attr::Int(x) => Some(*x);
    u64: x => Attr::Int(x as i64), Attr::Int(x) => Some(*x as u64);
    usize: x => Attr::Int(x as i64), Attr::Int(x) => (*x).try_into().ok();
    f64: x => Attr::Float(x), Attr::Float(x) => Some(*x), Attr::Int(x) => Some(*x as f64);
    f32: x => Attr::Float(x.into()), Attr::Float(x) => Some(*x as f32), Attr::Int(x) => Some(*x as f32);
    String: x => Attr::String(x.into_bytes()),
        Attr::String(x) => Some(String::from_utf8_lossy(x).into_owned()), Attr::Symbol(name, _) => Some(name.clone());
    DType: x => Attr::Element(x.into()), Attr::Element(x) => Some(x.dtype());
    Element: x => Attr::Element(x), Attr::Element(x) => Some(x.clone());
    Type: x => Attr::Type(x), Attr::Type(x) => Some(x.clone());
    Constant: x => Attr::Tensor(x), Attr::Tensor(x) => Some(x.clone());
    Attrs: x => Attr::Dict(x), Attr::Dict(x) => Some(x.clone());
}

impl From<&str> for Attr {
    fn from(text: &str) -> Attr {
        Attr::String(text.into())
    }
}

impl FromAttr for Attr {
    fn from_attr(attr: &Attr) -> Option<Attr> {
        Some(attr.clone())
    }
}

impl<T: Into<Attr>> From<Vec<T>> for Attr {
    fn from(items: Vec<T>) -> Attr {
        Attr::List(items.into_iter().map(Into::into).collect())
    }
}

impl<T: FromAttr> FromAttr for Vec<T> {
    fn from_attr(attr: &Attr) -> Option<Vec<T>> {
        /// A splat may claim any size.
        const MAX_LENGTH: usize = 1 << 16;
        match attr.plain() {
            Attr::List(items) => items.iter().map(T::from_attr).collect(),
            // Some dialects keep their lists of integers in tensors.
            Attr::Tensor(list) if list.dtype().is_integer() || list.dtype() == DType::Bool => {
                let values = (list.len() <= MAX_LENGTH).then(|| list.values().ok())??;
                values.to_i64s().into_iter().map(|value| T::from_attr(&Attr::Int(value))).collect()
            }
            _ => None,
        }
    }
}

impl<T: Into<Attr>, const N: usize> From<[T; N]> for Attr {
    fn from(items: [T; N]) -> Attr {
        Vec::from(items).into()
    }
}

impl<T: FromAttr, const N: usize> FromAttr for [T; N] {
    fn from_attr(attr: &Attr) -> Option<[T; N]> {
        Vec::from_attr(attr)?.try_into().ok()
    }
}

/// Attributes by name, sorted.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attrs(Vec<(String, Attr)>);

impl Attrs {
    fn search(&self, name: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|entry| entry.0.as_str().cmp(name))
    }

    pub fn find(&self, name: &str) -> Option<&Attr> {
        self.find_spelled(name).map(Attr::plain)
    }

    /// The attribute with its [`Spelling`], if it has one.
    pub fn find_spelled(&self, name: &str) -> Option<&Attr> {
        self.search(name).ok().map(|index| &self.0[index].1)
    }

    pub fn optional<T: FromAttr>(&self, name: &str) -> Result<Option<T>> {
        let read =
            |attr| T::from_attr(attr).ok_or_else(|| error!("the attribute `{name}` has a value that is not valid"));
        self.find(name).map(read).transpose()
    }

    pub fn get<T: FromAttr>(&self, name: &str) -> Result<T> {
        self.optional(name)?.ok_or_else(|| error!("the attribute `{name}` is missing"))
    }

    pub fn get_or<T: FromAttr>(&self, name: &str, default: T) -> Result<T> {
        Ok(self.optional(name)?.unwrap_or(default))
    }

    /// A string attribute.
    pub fn text_or(&self, name: &str, default: &str) -> Result<String> {
        Ok(self.optional(name)?.unwrap_or_else(|| default.to_owned()))
    }

    pub fn set(&mut self, name: impl Into<String>, value: impl Into<Attr>) {
        let name = name.into();
        match self.search(&name) {
            Ok(index) => self.0[index].1 = value.into(),
            Err(index) => self.0.insert(index, (name, value.into())),
        }
    }

    pub fn with(mut self, name: impl Into<String>, value: impl Into<Attr>) -> Attrs {
        self.set(name, value);
        self
    }

    pub fn remove(&mut self, name: &str) -> Option<Attr> {
        self.search(name).ok().map(|index| self.0.remove(index).1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &Attr)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value))
    }

    pub fn values_mut(&mut self) -> impl Iterator<Item = &mut Attr> {
        self.0.iter_mut().map(|(_, value)| value)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<K: Into<String>> FromIterator<(K, Attr)> for Attrs {
    fn from_iter<I: IntoIterator<Item = (K, Attr)>>(entries: I) -> Attrs {
        entries.into_iter().fold(Attrs::default(), |attrs, (name, value)| attrs.with(name, value))
    }
}
