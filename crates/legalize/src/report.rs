//! Tells the user of ops that do not fit.

use litesmith_ir::{Diagnostic, Location, Module, OpId, Severity};
use rustc_hash::FxHashMap;

use crate::check::{Cause, Problem};

/// An op that a target cannot run.
pub struct Misfit {
    pub op: OpId,
    location: Location,
    pub reason: String,
    /// What stood in the way of writing the op in others.
    pub obstacle: Option<String>,
    /// The nearest way out.
    help: &'static str,
    /// Whether the fault lies with the model's inputs, so that naming each op would tell nothing.
    is_general: bool,
}

impl Misfit {
    pub fn new(module: &Module, op: OpId, problem: Problem) -> Misfit {
        let (help, is_general) = (help(&problem.cause), matches!(problem.cause, Cause::OpenShape));
        let location = module.location(op).clone();
        Misfit { op, location, reason: problem.message, obstacle: None, help, is_general }
    }
}

fn help(cause: &Cause) -> &'static str {
    match cause {
        Cause::Version => "raise `--min-runtime`",
        Cause::DType | Cause::IndexType => "compute this part of the model in float32 or int32",
        Cause::Quantization => "quantize the float model to int8",
        Cause::Rank(_) => "make the op's axes constant, or reshape its operands to fewer axes",
        Cause::OpenShape => {
            "fix the inputs' shapes, as in `--input NAME=1x224x224x3`, or leave out what has a size that depends on data"
        }
        Cause::Operator | Cause::Empty | Cause::Quirk(_) => {
            "cut the model before this op with `--output`, and compute the rest in the application"
        }
    }
}

/// One diagnostic for each reason, which names all the ops that it holds for.
pub fn grouped(misfits: &[Misfit], severity: Severity) -> Vec<Diagnostic> {
    let mut groups: Vec<Vec<&Misfit>> = Vec::new();
    let mut positions = FxHashMap::default();
    for misfit in misfits {
        let position = *positions.entry(&misfit.reason).or_insert(groups.len());
        groups.resize_with(groups.len().max(position + 1), Vec::new);
        groups[position].push(misfit);
    }
    groups.iter().map(|group| diagnostic(group[0], &group[1..], severity)).collect()
}

fn diagnostic(first: &Misfit, others: &[&Misfit], severity: Severity) -> Diagnostic {
    let mut diagnostic = match (severity, others.len()) {
        (Severity::Error, _) => Diagnostic::error(&first.reason).help(first.help),
        (_, 0) => Diagnostic::warning(format!("{}, so this op runs on the CPU", first.reason)),
        (_, count) => Diagnostic::warning(format!("{}, so {} ops run on the CPU", first.reason, count + 1)),
    };
    if let Some(obstacle) = first.obstacle.as_ref().filter(|_| !first.is_general) {
        diagnostic = diagnostic.note(format!("it cannot be written in other ops either: {obstacle}"));
    }
    let mut places: Vec<&Location> = others.iter().map(|other| &other.location).collect();
    places.dedup();
    places.retain(|&place| *place != first.location && *place != Location::Unknown);
    if first.is_general && !others.is_empty() {
        diagnostic = diagnostic.note(format!("{} later ops have open shapes too", others.len()));
    } else {
        diagnostic = places.iter().fold(diagnostic, |diagnostic, place| diagnostic.note(format!("also at {place}")));
    }
    diagnostic.at(&first.location)
}
