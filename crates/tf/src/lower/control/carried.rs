//! How tensors, lists and handles pass through the core's `if` and `while`, which know only tensors.

use std::rc::Rc;

use litesmith_core::{Builder, Item};
use litesmith_ir::{Result, Value, ensure};

use crate::lower::lists::{Layout, List};

/// The form of one result of a branch, or one value of a loop.
#[derive(Clone)]
pub enum Carried {
    /// The same on every path, so it need not pass at all.
    Fixed(Item),
    Tensor,
    List(Layout),
}

/// A variable, a table or the like that depends on the path taken. No op can use it.
struct Undecided;

pub fn is_same(first: &Item, second: &Item) -> bool {
    match (first, second) {
        (Item::Tensor(first), Item::Tensor(second)) => first == second,
        (Item::Handle(first), Item::Handle(second)) => Rc::ptr_eq(first, second),
        _ => false,
    }
}

impl Carried {
    /// A form that both items can take. `b` points at where the `if` or `while` will be.
    pub fn of(b: &mut Builder, first: &Item, second: &Item) -> Result<Carried> {
        if is_same(first, second) {
            return Ok(Carried::Fixed(first.clone()));
        }
        match first.as_handle::<List>() {
            Some(list) => Carried::List(list.layout(b)?).widened(b, second),
            None if matches!(first, Item::Tensor(_)) => Carried::Tensor.widened(b, second),
            None if matches!(first, Item::Failed) => Ok(Carried::Fixed(Item::Failed)),
            None => Carried::Fixed(first.clone()).widened(b, second),
        }
    }

    /// Whether an item can take this form.
    pub fn admits(&self, b: &Builder, item: &Item) -> bool {
        match (self, item.as_handle::<List>()) {
            (Carried::Fixed(Item::Failed), _) => true,
            (Carried::Fixed(fixed), _) => is_same(fixed, item) || fixed.as_handle::<Undecided>().is_some(),
            (Carried::Tensor, _) => matches!(item, Item::Tensor(_)),
            (Carried::List(layout), list) => list.is_some_and(|list| list.layout(b).is_ok_and(|own| own.fits(layout))),
        }
    }

    /// A form that admits what this one does, and `item` too.
    pub fn widened(&self, b: &mut Builder, item: &Item) -> Result<Carried> {
        Ok(match (self, item, item.as_handle::<List>()) {
            (_, Item::Failed, _) => Carried::Fixed(Item::Failed),
            (Carried::Tensor, Item::Tensor(_), _) => Carried::Tensor,
            (Carried::List(layout), _, Some(list)) => Carried::List(layout.joined(b, &list.layout(b)?)?),
            (Carried::Fixed(fixed), _, _)
                if !matches!(fixed, Item::Handle(_)) || fixed.as_handle::<List>().is_some() =>
            {
                Carried::of(b, fixed, item)?
            }
            _ => Carried::Fixed(Item::new_handle(Undecided)),
        })
    }
}

/// Items in their forms.
pub struct Packed(Vec<(Carried, Item)>);

impl Packed {
    /// Each form must admit its item.
    pub fn new(b: &mut Builder, forms: &[Carried], items: &[Item]) -> Result<Packed> {
        ensure!(forms.len() == items.len(), "{} values are given where {} are expected", items.len(), forms.len());
        let conform = |(form, item): (&Carried, &Item)| {
            let item = match form {
                Carried::Fixed(fixed) => fixed.clone(),
                Carried::Tensor => item.clone(),
                Carried::List(layout) => Item::new_handle(item.handle::<List>("a list")?.conformed(b, layout)?),
            };
            Ok((form.clone(), item))
        };
        forms.iter().zip(items).map(conform).collect::<Result<_>>().map(Packed)
    }

    pub fn values(&self) -> Vec<Value> {
        let values = |(form, item): &(Carried, Item)| match (form, item) {
            (Carried::Fixed(_), _) => Vec::new(),
            (_, Item::Tensor(value)) => vec![*value],
            _ => item.as_handle().map_or_else(Vec::new, List::parts),
        };
        self.0.iter().flat_map(values).collect()
    }

    /// Items of the same forms, made of other values.
    pub fn unpack(&self, values: &[Value]) -> Vec<Item> {
        let values = &mut values.iter().copied();
        let unpack = |(form, item): &(Carried, Item)| match (form, item.as_handle::<List>()) {
            (Carried::Fixed(fixed), _) => fixed.clone(),
            (_, Some(list)) => Item::new_handle(list.with_parts(values)),
            (_, None) => values.next().map_or(Item::Failed, Item::Tensor),
        };
        self.0.iter().map(unpack).collect()
    }
}
