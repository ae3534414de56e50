//! Writing tables from lists of their fields.

use flatbuffers::{FlatBufferBuilder, Push, UnionWIPOffset, WIPOffset, field_index_to_field_offset};

pub type Offset = WIPOffset<UnionWIPOffset>;

/// One field of a table. Zeros and `None` are left out, as they are the defaults.
#[derive(Clone, Copy)]
pub enum Item {
    Byte(u8),
    Word(u32),
    /// A word whose default is not zero.
    Stated(u32),
    Child(Option<Offset>),
}

impl From<Offset> for Item {
    fn from(table: Offset) -> Item {
        Item::Child(Some(table))
    }
}

/// For an encoder that has a builder.
pub trait Build {
    fn builder(&mut self) -> &mut FlatBufferBuilder<'static>;

    fn table(&mut self, items: &[(u16, Item)]) -> Offset {
        let builder = self.builder();
        let table = builder.start_table();
        for &(slot, item) in items {
            let at = field_index_to_field_offset(slot);
            match item {
                Item::Byte(value) => builder.push_slot(at, value, 0),
                Item::Word(value) => builder.push_slot(at, value, 0),
                Item::Stated(value) => builder.push_slot_always(at, value),
                Item::Child(Some(child)) => builder.push_slot_always(at, child),
                Item::Child(None) => {}
            }
        }
        builder.end_table(table).as_union_value()
    }

    fn vector<T: Push + 'static>(&mut self, values: &[T]) -> Item {
        self.builder().create_vector(values).as_union_value().into()
    }

    fn string(&mut self, text: &str) -> Offset {
        self.builder().create_string(text).as_union_value()
    }

    fn text(&mut self, text: &str) -> Item {
        self.string(text).into()
    }

    fn tables<'a, T>(&mut self, items: &'a [T], mut encode: impl FnMut(&mut Self, &'a T) -> Offset) -> Item {
        let tables: Vec<_> = items.iter().map(|item| encode(self, item)).collect();
        self.vector(&tables)
    }
}
