//! From a tree of operations to text.

mod attrs;
mod dense;
mod types;

use std::collections::BTreeMap;
use std::fmt::Display;

use litesmith_ir::{Attrs, Diagnostic, Location, Result, Tensor};

pub use attrs::{quoted, symbol_text, value_type};
pub use types::{element_text, function_type_text, result_types_text, scale_text, type_text, types_text};

use crate::syntax::{Argument, Block, Operation, Region, without_property};
use crate::{PrintOptions, forms};

pub struct Printer {
    out: String,
    options: PrintOptions,
    indent: usize,
    /// Whether the ops being printed stand directly in a function, where `func.` is implied.
    in_function: bool,
    /// Whether the custom form that has just been written has given the location.
    is_located: bool,
    /// Whether numbers are as short as can be, as in a core op's short form, or written as MLIR's tools do.
    terse: bool,
    /// The alignment and the values of each resource, for the end of the file.
    resources: BTreeMap<String, (u32, Tensor)>,
    /// The first constant that could not be read.
    failure: Option<Diagnostic>,
}

/// The items, with commas between them.
pub fn joined<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

impl Printer {
    pub fn new(options: PrintOptions) -> Printer {
        let (out, resources) = (String::new(), BTreeMap::new());
        Printer {
            out,
            options,
            indent: 0,
            in_function: false,
            is_located: false,
            terse: false,
            resources,
            failure: None,
        }
    }

    pub fn file(mut self, module: &Operation) -> Result<String> {
        self.operation(module);
        self.push("\n");
        self.resource_section();
        self.failure.map_or(Ok(self.out), Err)
    }

    pub fn push(&mut self, text: impl AsRef<str>) {
        self.out += text.as_ref();
    }

    pub fn ends_with(&self, text: &str) -> bool {
        self.out.ends_with(text)
    }

    pub fn new_line(&mut self) {
        self.out.push('\n');
        self.out.extend(std::iter::repeat_n("  ", self.indent));
    }

    /// Writes each item, with commas between them.
    pub fn separated<T>(&mut self, items: impl IntoIterator<Item = T>, mut write: impl FnMut(&mut Self, T)) {
        for (index, item) in items.into_iter().enumerate() {
            self.push(if index > 0 { ", " } else { "" });
            write(self, item);
        }
    }

    fn operation(&mut self, op: &Operation) {
        if !op.results.is_empty() {
            let group =
                |(name, count): &(String, usize)| if *count == 1 { name.clone() } else { format!("{name}:{count}") };
            self.push(format!("{} = ", joined(op.results.iter().map(group))));
        }
        let start = self.out.len();
        let name = forms::short_name(&op.name, self.in_function);
        let in_function = std::mem::replace(&mut self.in_function, op.name == "func.func");
        self.push(name);
        if self.options.generic || forms::print(self, op).is_none() {
            self.out.truncate(start);
            self.generic_form(op);
        }
        self.in_function = in_function;
        if !std::mem::take(&mut self.is_located) {
            self.location(&op.location, &op.name);
        }
    }

    /// Ends the op that is being written with the location of the one that it wraps.
    pub fn locate_as(&mut self, inner: &Operation) {
        self.location(&inner.location, &inner.name);
        self.is_located = true;
    }

    pub fn generic_form(&mut self, op: &Operation) {
        self.push(quoted(op.name.as_bytes()));
        self.generic_tail(op);
    }

    /// All that follows the name in the generic form.
    pub fn generic_tail(&mut self, op: &Operation) {
        self.push(format!("({})", joined(&op.operands)));
        if !op.successors.is_empty() {
            self.push(format!("[{}]", joined(&op.successors)));
        }
        let (others, properties): (Vec<_>, Vec<_>) =
            op.attrs.iter().partition(|(_, value)| std::ptr::eq(without_property(value), *value));
        if !properties.is_empty() {
            self.push(" <");
            self.dictionary(properties);
            self.push(">");
        }
        self.region_list(op);
        if !others.is_empty() {
            self.push(" ");
            self.dictionary(others);
        }
        self.functional_types(op);
    }

    pub fn functional_types(&mut self, op: &Operation) {
        self.push(format!(" : {}", function_type_text(op.operand_types(), &op.types)));
    }

    /// ` {name = value}`, unless there are none.
    pub fn attr_dict(&mut self, attrs: &Attrs) {
        if !attrs.is_empty() {
            self.push(" ");
            self.dictionary(attrs.iter().collect());
        }
    }

    pub fn keyword_attr_dict(&mut self, attrs: &Attrs) {
        self.push(if attrs.is_empty() { "" } else { " attributes" });
        self.attr_dict(attrs);
    }

    /// ` ({...}, {...})`, unless there are none.
    pub fn region_list(&mut self, op: &Operation) {
        if !op.regions.is_empty() {
            self.push(" (");
            self.separated(&op.regions, |printer, region| printer.region(region, true));
            self.push(")");
        }
    }

    /// Without `with_arguments`, the custom form has declared those of the first block.
    pub fn region(&mut self, region: &Region, with_arguments: bool) {
        self.push("{");
        for (index, block) in region.iter().enumerate() {
            if index > 0 || (with_arguments && (!block.arguments.is_empty() || block.ops.is_empty())) {
                self.label(block);
            }
            self.ops(&block.ops);
        }
        self.new_line();
        self.push("}");
    }

    /// The ops on lines of their own, one level further in.
    pub fn ops(&mut self, ops: &[Operation]) {
        self.indent += 1;
        for op in ops {
            self.new_line();
            self.operation(op);
        }
        self.indent -= 1;
    }

    fn label(&mut self, block: &Block) {
        self.new_line();
        self.push(&block.label);
        if !block.arguments.is_empty() {
            self.push("(");
            self.separated(&block.arguments, |printer, argument| printer.argument(argument, &Attrs::default()));
            self.push(")");
        }
        self.push(":");
    }

    pub fn argument(&mut self, argument: &Argument, attrs: &Attrs) {
        self.push(format!("{}: {}", argument.name, type_text(&argument.ty)));
        self.attr_dict(attrs);
        self.location(&argument.location, "");
    }

    fn location_text(&self, location: &Location, op_name: &str) -> Option<String> {
        let quoted = |text: &str| quoted(text.as_bytes());
        match location {
            Location::Unknown => None,
            Location::Text { file, line, column } => {
                self.options.positions.then(|| format!("{}:{line}:{column}", quoted(file)))
            }
            Location::Node { name, kind, function: None } if **kind == *op_name || kind.is_empty() => {
                Some(quoted(name))
            }
            Location::Node { name, kind, function } => {
                let name = match function {
                    None if !name.contains('@') => name.to_string(),
                    _ => format!("{name}@{}", function.as_deref().unwrap_or("")),
                };
                Some(format!("fused[{}, {}]", quoted(&format!("{kind}:")), quoted(&name)))
            }
        }
    }

    fn location(&mut self, location: &Location, op_name: &str) {
        if let Some(text) = self.location_text(location, op_name) {
            self.push(format!(" loc({text})"));
        }
    }
}
