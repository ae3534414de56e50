//! `litesmith ops`.

use std::collections::BTreeMap;
use std::process::ExitCode;

use litesmith::{OpInfo, Result, supported_ops};

use crate::terminal;

/// List the source ops that convert, with their limits
#[derive(clap::Args)]
pub struct Args {
    /// Keep the ops whose full name contains this, in any case: `conv`, `tf.`
    #[arg(value_name = "TEXT")]
    filter: Option<String>,
    /// Print a JSON array, with the dialect, name and limits of each op
    #[arg(long)]
    json: bool,
    /// Print the manual's page
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let wanted = args.filter.as_deref().unwrap_or_default();
    let mut ops = supported_ops();
    ops.retain(|op| full_name(op).to_lowercase().contains(&wanted.to_lowercase()));
    if args.json {
        terminal::print(&format_args!("{:#}", serde_json::json!(ops)));
    } else if ops.is_empty() {
        terminal::report(&format_args!("no supported op has `{}` in its name", wanted.escape_debug()));
    } else {
        terminal::print(&if args.markdown { page(&ops) } else { table(&ops) });
    }
    Ok(if ops.is_empty() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

fn full_name(op: &OpInfo) -> String {
    format!("{}.{}", op.dialect, op.name)
}

fn table(ops: &[OpInfo]) -> String {
    let width = ops.iter().filter(|op| op.limits.is_some()).map(|op| full_name(op).len()).max().unwrap_or(0);
    let row = |op: &OpInfo| match op.limits {
        Some(limits) => format!("{:width$}  {limits}", full_name(op)),
        None => full_name(op),
    };
    ops.iter().map(row).collect::<Vec<_>>().join("\n")
}

const INTRODUCTION: &str = "\
# Supported ops

These source ops convert. `litesmith ops [TEXT] [--json]` prints the same list, and `litesmith ops --markdown` writes
this page.

An op takes any rank, layout and open size unless its limits say otherwise. Where LiteRT cannot compute a use of it
faithfully, such as a type that no kernel holds, the conversion stops with an error that names the node. An op that is
not listed does no harm where the outputs do not depend on it, or where `--input` and `--output` cut it away.";

fn page(ops: &[OpInfo]) -> String {
    let sections = ops.chunk_by(|a, b| a.dialect == b.dialect).map(section);
    std::iter::once(INTRODUCTION.to_owned()).chain(sections).collect::<Vec<_>>().join("\n\n")
}

/// One dialect: its ops by initial, and a table of their limits.
fn section(ops: &[OpInfo]) -> String {
    let quoted = |op: &OpInfo| format!("`{}`", op.name);
    let mut lines = vec![format!("## `{}`", ops[0].dialect), String::new()];
    for initial in ops.chunk_by(|a, b| a.name.chars().next() == b.name.chars().next()) {
        lines.push(format!("- {}", initial.iter().map(quoted).collect::<Vec<_>>().join(", ")));
    }
    let mut by_limits: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (limits, op) in ops.iter().filter_map(|op| Some((op.limits?, op))) {
        by_limits.entry(limits).or_default().push(quoted(op));
    }
    let mut rows: Vec<String> =
        by_limits.iter().map(|(limits, names)| format!("| {} | {limits} |", names.join(", "))).collect();
    rows.sort();
    if !rows.is_empty() {
        lines.extend(["", "| ops | limits |", "| --- | --- |"].map(String::from));
    }
    [lines, rows].concat().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_manual_is_current() {
        let is_current = include_str!("../../../docs/ops.md").trim_end() == page(&supported_ops());
        assert!(is_current, "run `cargo run -q -- ops --markdown > docs/ops.md`");
    }
}
